#!/bin/sh
# Makes TEMPORAL_NAMESPACE at TEMPORAL_ADDRESS, and waits until it can be used. It is safe to run again.
set -eu

exists() { temporal operator namespace describe --namespace "$TEMPORAL_NAMESPACE" >/dev/null 2>&1; }
create() { temporal operator namespace create --namespace "$TEMPORAL_NAMESPACE" --retention 7d; }

# The server opens its port before it serves, and takes some seconds to notice a new namespace.
for _ in $(seq 60); do
    if { exists || create; } && temporal workflow count --namespace "$TEMPORAL_NAMESPACE"; then
        exit 0
    fi
    sleep 2
done
echo "The namespace $TEMPORAL_NAMESPACE cannot be used." >&2
exit 1
