"""Every setting, read from `HANDOFF_*` variables."""

import base64
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from domain.errors import explain
from service.failure import Failure
from service.home import default_folder
from service.variables import given


def _http_url(value: str) -> str:
    parts = urlsplit(value)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// URL")
    return value


def _base_url(value: str) -> str:
    return _http_url(value).rstrip("/")


def _postgres_url(value: str) -> str:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        parts = conninfo_to_dict(value) if value.startswith(("postgresql://", "postgres://")) else None
    except ProgrammingError:
        parts = None  # Its text may repeat the password.
    # A raw @ or / spills the password into parts that the driver's errors repeat.
    if parts is None or any("@" in str(parts.get(name)) for name in ("host", "port", "dbname")):
        raise ValueError(
            "must be a plain postgresql://user:password@host:port/database URL, "
            "with any @, / or % in the password percent-encoded"
        )
    return value


def _host_and_port(value: str) -> str:
    host, _, port = value.rpartition(":")
    if not host or "/" in host or not port.isdigit():
        raise ValueError("must be host:port, such as 127.0.0.1:7233")
    return value


def _webhook_secrets(value: str) -> str:
    """One, or several during a rotation. They come out separated by commas alone."""
    keys = ["".join(each.split()) for each in re.split(r",|\s(?=whsec_)", value) if each.strip()]
    with suppress(ValueError):
        sizes = [len(base64.b64decode(key[6:] + "==")) if key.startswith("whsec_") else 0 for key in keys]
        if min(sizes) >= 24:
            return ",".join(keys)
    raise ValueError(
        "must be whsec_ and then at least 24 random bytes in base64, or several such with commas"
    )


def _header_value(value: str) -> str:
    if not (value.isascii() and value.isprintable()):
        raise ValueError("must be printable ASCII, because it travels in a header")
    return value


def _comma_separated(value: Any) -> Any:
    return [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value


def _origin(value: str) -> str:
    return value if value == "*" else _base_url(value)


Folder = Annotated[Path, AfterValidator(lambda path: path.expanduser().absolute())]
Port = Annotated[int, Field(ge=1, le=65535)]
HttpUrl = Annotated[str, AfterValidator(_http_url)]
BaseUrl = Annotated[str, AfterValidator(_base_url)]
ServiceToken = Annotated[str, Field(min_length=16), AfterValidator(_header_value)]
Origins = Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], BeforeValidator(_comma_separated)]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, validate_default=True)

    home: Folder = default_folder()
    runtime_dir: Folder | None = None
    host: str = "127.0.0.1"
    port: Port = 8400
    url: BaseUrl | None = None
    token: str | None = None
    cors_origins: Origins = ()
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)] = "info"
    metrics_port: Port | None = None

    database_url: Annotated[str, AfterValidator(_postgres_url)] | None = None
    database_connections: Annotated[int, Field(ge=1)] = 8
    postgres_port: Port | None = None

    temporal_address: Annotated[str, AfterValidator(_host_and_port)] | None = None
    temporal_namespace: str = "default"
    temporal_api_key: str | None = None
    temporal_tls: bool | None = None
    temporal_tls_ca: Folder | None = None
    temporal_tls_cert: Folder | None = None
    temporal_tls_key: Folder | None = None
    temporal_port: Annotated[int, Field(ge=1, le=64535)] = 7233
    temporal_ui_url: BaseUrl | None = None

    engine_url: BaseUrl | None = None
    engine_timeout_seconds: Annotated[float, Field(gt=0, le=80_000)] = 600
    provisioning_wait_seconds: Annotated[float, Field(gt=0, le=600)] = 1.5
    engine_token: ServiceToken | None = None
    service_token: ServiceToken | None = None
    service_token_also_accepted: ServiceToken | None = None
    service_token_header: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")] = "X-Service-Token"

    jwt_secret: Annotated[str, Field(min_length=32)] | None = None
    jwks_url: HttpUrl | None = None
    jwks_algorithm: Literal["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "EdDSA"] = "RS256"
    jwt_issuer: str | None = None
    jwt_audience: str | None = None
    admins: Annotated[tuple[str, ...], BeforeValidator(_comma_separated)] = ()
    login_secret: Annotated[str, Field(min_length=32)] | None = None
    signal_secret: Annotated[str, Field(min_length=16)] | None = None

    retention_days: Annotated[float, Field(gt=0, le=36_500)] | None = None
    repos_dir: Folder | None = None
    adopt_dir: Folder | None = None
    pipeline: Folder | None = None
    webhook_url: HttpUrl | None = None
    webhook_timeout_seconds: Annotated[float, Field(gt=0, le=600)] = 15
    webhook_secret: Annotated[str, AfterValidator(_webhook_secrets)] | None = None

    def __repr_args__(self) -> tuple[()]:
        return ()  # Many are secrets.

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        if self.jwt_secret and self.jwks_url:
            raise ValueError("set HANDOFF_JWT_SECRET or HANDOFF_JWKS_URL, not both")
        if self.webhook_url and not self.webhook_secret:
            raise ValueError("HANDOFF_WEBHOOK_URL needs HANDOFF_WEBHOOK_SECRET, to sign what is sent")
        if bool(self.temporal_tls_cert) != bool(self.temporal_tls_key):
            raise ValueError("HANDOFF_TEMPORAL_TLS_CERT and HANDOFF_TEMPORAL_TLS_KEY go together")
        engines = {self.service_token, self.service_token_also_accepted} - {None}
        if engines & {self.jwt_secret, self.login_secret, self.signal_secret}:
            raise ValueError(
                "HANDOFF_SERVICE_TOKEN must differ from the JWT, login and signal secrets, "
                "or the engine could pass for a person"
            )
        if self.engine_token and self.engine_token in {
            *engines,
            self.jwt_secret,
            self.login_secret,
            self.signal_secret,
        }:
            raise ValueError(
                "HANDOFF_ENGINE_TOKEN must differ from every other secret, so that it opens nothing"
            )
        return self

    @property
    def sent_to_the_engine(self) -> str:
        return self.engine_token or self.required("service_token")

    @property
    def repositories(self) -> Path:
        return self.repos_dir or self.home / "repositories"

    @property
    def local_url(self) -> str:
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(self.host, self.host)
        return f"http://{f'[{host}]' if ':' in host else host}:{self.port}"

    @property
    def public_url(self) -> str:
        return self.url or self.local_url

    def required(self, name: str) -> str:
        value: str | None = getattr(self, name)
        if value is None:
            raise Failure(
                f"HANDOFF_{name.upper()} is not set, and no `handoff up` has made one in {self.home}."
            )
        return value


def checked[T](argument: str, kind: TypeAdapter[T], typed: str) -> T:
    try:
        return kind.validate_python(typed)
    except ValidationError as error:
        raise Failure(f"{argument}: {explain(error.errors()[0])[1]}.") from None


def from_environment() -> Settings:
    try:
        return Settings.model_validate(given())
    except ValidationError as error:
        name, cause = explain(error.errors()[0])
        raise Failure(f"HANDOFF_{name.split('.')[0].upper()}: {cause}." if name else f"{cause}.") from None
