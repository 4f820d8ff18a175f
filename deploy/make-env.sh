#!/bin/sh
# Writes .env from .env.example, with a new random value for each empty secret. It never replaces a .env.
set -eu
cd "$(dirname "$0")/.."

if [ -e .env ]; then
    echo ".env exists already. Its passwords may be in use, so it is left as it is." >&2
    exit 1
fi

umask 077
while IFS= read -r line; do
    case $line in
        [A-Z]*=) printf '%s%s\n' "$line" "$(od -An -N32 -v -tx1 /dev/urandom | tr -d ' \n')" ;;
        *) printf '%s\n' "$line" ;;
    esac
done <.env.example >.env
echo "Wrote .env. Set HANDOFF_ENGINE_URL and HANDOFF_ADMINS in it."
