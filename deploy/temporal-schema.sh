#!/bin/sh
# Brings Temporal's two databases to the schema of this image. It is safe to run again.
# The tool reads the server and the credentials from the SQL_* variables.
set -eu

migrate() {
    export SQL_DATABASE="$1"
    temporal-sql-tool setup-schema --version 0.0
    temporal-sql-tool update-schema --schema-dir "/etc/temporal/schema/postgresql/v12/$2/versioned"
}

migrate temporal temporal
migrate temporal_visibility visibility
