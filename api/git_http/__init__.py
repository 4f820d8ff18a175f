"""Clone, fetch and push over HTTP. The protocol is that of `git http-backend`; who may do what is ours."""
