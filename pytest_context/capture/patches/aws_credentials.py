"""Lets Bedrock be called without credentials, in a request that we will answer ourselves.

botocore looks for credentials when a client is built. Its last resort is the instance metadata
service, which takes seconds to fail anywhere but on EC2.

1. A client of Bedrock looks for them only when it first signs a request. One that is built at
   import therefore serves a live test as well as a replay.
2. In a replay, botocore does not sign a request to a model. Any other is signed as ever.
3. LiteLLM and `AnthropicBedrock` sign for themselves. They get stand-ins if there are no others.
4. In a replay, instance metadata is not asked, unless `AWS_EC2_METADATA_DISABLED` is `false`.
"""

import os
import sys
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial, wraps
from types import ModuleType
from typing import Any

from pytest_context.capture.body_cache import BodyReader
from pytest_context.capture.patches.botocore_session import read_aws_request
from pytest_context.capture.patches.patcher import Patches
from pytest_context.capture.patches.variables import STAND_IN

# The service whose client is being built.
_building: ContextVar[str] = ContextVar("pytest_context_aws_service", default="")
# The patches under which stand-ins are given now. LiteLLM keeps its credentials from test to test.
_excusing: list[Patches] = []


class _Deferred:
    """Credentials that are looked for each time that they are used. A session remembers them."""

    method = "deferred"

    def __init__(self, find: Callable[[], Any]) -> None:
        self._find = find

    def get_deferred_property(self, _name: str) -> Callable[[], None]:
        """The account's id, on which no endpoint of Bedrock depends."""
        return lambda: None

    def __getattr__(self, name: str) -> object:
        if name.startswith("_"):
            raise AttributeError(name)
        if (found := self._find()) is None:
            raise sys.modules["botocore.exceptions"].NoCredentialsError
        return getattr(found, name)


def defer_bedrock_credentials(patches: Patches) -> None:
    """Rule 1."""

    def noting_service(create: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(create)
        def create_client(session: object, service_name: str, *args: Any, **kwargs: Any) -> Any:
            token = _building.set(service_name)
            try:
                return create(session, service_name, *args, **kwargs)
            finally:
                _building.reset(token)

        return create_client

    def deferring(find: Callable[[object], Any]) -> Callable[[object], Any]:
        return lambda s: _Deferred(partial(find, s)) if _is_building_bedrock() else find(s)

    def patch(module: ModuleType) -> None:
        patches.replace(module.Session, "create_client", noting_service)
        patches.replace(module.Session, "get_credentials", deferring)

    patches.when_imported("botocore.session", patch)
    _spare_instance_metadata(patches, _is_building_bedrock)


def _is_building_bedrock() -> bool:
    return _building.get().startswith("bedrock")


def excuse_missing_aws_credentials(patches: Patches) -> None:
    """Rules 2 to 4."""
    bodies = BodyReader()
    _excusing.append(patches)
    patches.callback(_excusing.remove, patches)

    def unless_for_a_model(sign: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(sign)
        def signing(signer: object, operation_name: str, request: Any, *a: Any, **k: Any) -> Any:
            if read_aws_request(request, bodies):
                return None
            return sign(signer, operation_name, request, *a, **k)

        return signing

    def with_stand_ins(find: Callable[[object], Any]) -> Callable[[object], Any]:
        def or_stand_ins(session: object) -> Any:
            kind = sys.modules["botocore.credentials"].Credentials
            return find(session) or (kind(STAND_IN, STAND_IN) if _excusing else None)

        return lambda s: (
            find(s) or (None if _building.get() else _Deferred(lambda: or_stand_ins(s)))
        )

    def patch(module: ModuleType) -> None:
        patches.replace(module.Session, "get_credentials", with_stand_ins)
        patches.replace(sys.modules["botocore.signers"].RequestSigner, "sign", unless_for_a_model)

    patches.when_imported("botocore.session", patch)
    _spare_instance_metadata(patches, lambda: True)


def _spare_instance_metadata(patches: Patches, applies: Callable[[], bool]) -> None:
    def finding_nothing(retrieve: Callable[[object], Any]) -> Callable[[object], Any]:
        def spared(fetcher: object) -> Any:
            is_wanted = os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() == "false"
            return None if applies() and not is_wanted else retrieve(fetcher)

        return spared

    def patch(utils: ModuleType) -> None:
        patches.replace(
            utils.InstanceMetadataFetcher, "retrieve_iam_role_credentials", finding_nothing
        )
        patches.replace(utils.InstanceMetadataRegionFetcher, "retrieve_region", finding_nothing)

    patches.when_imported("botocore.utils", patch)
