"""A model of what the Kubernetes API server accepts from Crossplane: schemas, CEL rules, metadata and scope."""
