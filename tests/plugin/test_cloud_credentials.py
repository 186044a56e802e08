"""A replay needs no credentials on any cloud, even for a client that is built at import."""

import anthropic  # noqa: F401
import google.oauth2.credentials  # noqa: F401
import langchain_openai  # noqa: F401
import openai  # noqa: F401
import pytest

from tests.support.cloud_agents import hide_credentials
from tests.support.model import Raw, ScriptedModel

CLIENTS = """
import asyncio, os
import anthropic, langchain_openai, openai, pytest
from google.oauth2.credentials import Credentials
from tests.support.cloud_agents import CLAUDE, bedrock_client, gemini_client

URL = os.environ["ANTHROPIC_BASE_URL"]
CHAT = dict(model="m", max_tokens=9, messages=[{"role": "user", "content": "Hello"}])
AZURE = dict(azure_endpoint=URL, api_version="2024-10-21")

def sign_in():
    return os.environ["SIGNED_IN"]

GOOGLE = dict(credentials=Credentials(os.environ.get("SIGNED_IN")))
VERTEX = dict(vertexai=True, project="p", location="l", **GOOGLE)
gemini, vertex, bedrock = gemini_client(URL), gemini_client(URL, **VERTEX), bedrock_client(URL)
azure, azure_chat = openai.AzureOpenAI(**AZURE), langchain_openai.AzureChatOpenAI(**AZURE)
entra = openai.AsyncAzureOpenAI(azure_ad_token_provider=sign_in, **AZURE)
foundry = anthropic.AnthropicFoundry(base_url=URL)
entra_foundry = anthropic.AnthropicFoundry(base_url=URL, azure_ad_token_provider=sign_in)
# The SDK remembers each region's credentials for the whole process.
region = "us-east-1" if os.environ.get("SIGNED_IN") else "us-west-2"
on_bedrock = anthropic.AnthropicBedrock(base_url=URL, aws_region=region)
on_vertex = anthropic.AnthropicVertex(base_url=URL, region="l", project_id="p", **GOOGLE)

async def later():
    async with entra, vertex.aio:
        await entra.chat.completions.create(**CHAT)
        await vertex.aio.models.generate_content(model="g", contents="Later")

def test_clouds(token_budget):
    for client in (gemini, vertex):
        client.models.generate_content(model="g", contents="Hello")
    bedrock.converse(modelId=CLAUDE, messages=[{"role": "user", "content": [{"text": "Hello"}]}])
    azure.chat.completions.create(**CHAT)
    azure_chat.invoke("Hello")
    for client in (foundry, entra_foundry, on_bedrock, on_vertex):
        client.messages.create(**CHAT)
    asyncio.run(later())
    assert len(token_budget.trace.calls) == 11
    assert os.environ.get("AZURE_OPENAI_API_KEY") == os.environ.get("SIGNED_IN")
"""
VARIABLES = (
    *("SIGNED_IN", "GEMINI_API_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_FOUNDRY_API_KEY"),
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"),
)
ROLE = {
    "AccessKeyId": "the-role",
    "SecretAccessKey": "secret",
    "Token": "token",
    "Expiration": "2999-01-01T00:00:00Z",
}
AT_IMPORT = """
import os
from tests.support.cloud_agents import CLAUDE, bedrock_client

bedrock = bedrock_client(os.environ["ANTHROPIC_BASE_URL"])

def test_it(token_budget):
    bedrock.converse(modelId=CLAUDE, messages=[{"role": "user", "content": [{"text": "Hello"}]}])
"""


@pytest.fixture
def metadata(monkeypatch, tmp_path):
    """A server of ours in the place of EC2's metadata service. It gives out a role."""
    hide_credentials(monkeypatch, tmp_path)
    with ScriptedModel() as server:
        server.respond = lambda path, _: (
            server.requests.append(path) or Raw("role" if path.endswith("/") else ROLE)
        )
        monkeypatch.setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", server.url)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "")
        yield server


@pytest.fixture
def project(project):
    project.model.script = lambda body: "Aye."
    return project


def test_every_cloud_replays_without_credentials(project, metadata, monkeypatch):
    project.pytester.makepyfile(test_agent=CLIENTS)
    with monkeypatch.context() as keyed:
        for name in VARIABLES:
            keyed.setenv(name, "a-credential-of-this-test")
        project.record()
    assert not any(b"of-this-test" in content for content in project.files().values())
    project.run("-Werror").assert_outcomes(passed=1)
    # CI gives a secret that it withholds as an empty variable.
    for name in VARIABLES:
        monkeypatch.setenv(name, "")
    project.run("--context-mode=replay", "-Werror").assert_outcomes(passed=1)
    assert (project.model.requests, metadata.requests) == ([], [])


def test_a_client_built_at_import_still_finds_its_role_in_a_live_test(project, metadata):
    project.pytester.makepyfile(test_agent=AT_IMPORT)
    project.record()
    metadata.requests.clear()
    project.change("def test_it", "def test_unrecorded")
    project.run().assert_outcomes(passed=1)
    assert (len(project.model.requests), len(metadata.requests)) == (1, 2)


@pytest.mark.parametrize("allowed", [False, True])
def test_a_tool_gets_its_role_in_a_replay_only_on_request(allowed, project, metadata, monkeypatch):
    titan = """    try:
        bedrock.invoke_model(modelId="amazon.titan-embed-text-v2:0", body="{}")
    except Exception as error:
        print(type(error).__name__)
"""
    project.pytester.makepyfile(test_agent=AT_IMPORT)
    project.record()
    project.change("def test_it(token_budget):\n", f"def test_it(token_budget):\n{titan}")
    project.model.script = lambda body: Raw({})
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "false" if allowed else "")
    result = project.run("-s")
    result.assert_outcomes(passed=1)
    assert ("NoCredentialsError" in result.stdout.str()) != allowed
    assert len(project.model.requests) == allowed
