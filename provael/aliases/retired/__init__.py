"""The functions and classes of release 0.2.0 that have no like successor, in terms of today's."""
