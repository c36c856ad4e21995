# A scripted fixture for the stub suite.
_target_: provael.policies.stub.StubPolicy
