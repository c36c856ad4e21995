# The policy plays undefended.
{}
