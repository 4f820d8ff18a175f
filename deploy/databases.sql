-- Run once, at PostgreSQL's first start. Handoff and Temporal each get a role that cannot open the other's data.
\getenv handoff_password HANDOFF_DB_PASSWORD
\getenv temporal_password TEMPORAL_DB_PASSWORD

CREATE ROLE handoff LOGIN PASSWORD :'handoff_password';
CREATE ROLE temporal LOGIN PASSWORD :'temporal_password';

CREATE DATABASE handoff OWNER handoff;
CREATE DATABASE temporal OWNER temporal;
CREATE DATABASE temporal_visibility OWNER temporal;
REVOKE ALL ON DATABASE handoff, temporal, temporal_visibility FROM PUBLIC;
