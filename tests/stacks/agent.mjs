// An agent with one tool, on the provider that its first argument names. It needs no package.

const [provider, sentences] = process.argv.slice(2);
const env = process.env;
const task = "Research the route.";
const schema = { type: "object", properties: { topic: { type: "string" } }, required: ["topic"] };
const tool = { name: "read", description: "Read about a topic." };

function read({ topic }) {
  const fact = (_, number) => `Fact ${number} is about the ${topic}.`;
  return Array.from({ length: Number(sentences) }, fact).join(" ");
}

async function post(url, headers, body) {
  const response = await fetch(url, {
    method: "POST",
    headers: { "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

async function anthropic(messages = [{ role: "user", content: task }]) {
  const { content } = await post(
    `${env.ANTHROPIC_BASE_URL}/v1/messages`,
    { "x-api-key": env.ANTHROPIC_API_KEY },
    { model: "claude-test", max_tokens: 99, tools: [{ ...tool, input_schema: schema }], messages },
  );
  const call = content.find((block) => block.type === "tool_use");
  if (!call) return content[0].text;
  const result = { type: "tool_result", tool_use_id: call.id, content: read(call.input) };
  return anthropic([...messages, { role: "assistant", content }, { role: "user", content: [result] }]);
}

async function openai(messages = [{ role: "user", content: task }]) {
  const tools = [{ type: "function", function: { ...tool, parameters: schema } }];
  const { choices: [{ message }] } = await post(
    `${env.OPENAI_BASE_URL}/chat/completions`,
    { authorization: `Bearer ${env.OPENAI_API_KEY}` },
    { model: "gpt-test", tools, messages },
  );
  const call = message.tool_calls?.[0];
  if (!call) return message.content;
  const content = read(JSON.parse(call.function.arguments));
  return openai([...messages, message, { role: "tool", tool_call_id: call.id, content }]);
}

async function gemini(contents = [{ role: "user", parts: [{ text: task }] }]) {
  const path = `/v1beta/models/gemini-test:generateContent?key=${env.GEMINI_API_KEY}`;
  const tools = [{ functionDeclarations: [{ ...tool, parameters: schema }] }];
  const reply = await post(env.GOOGLE_GEMINI_BASE_URL + path, {}, { tools, contents });
  const { content } = reply.candidates[0];
  const call = content.parts.find((part) => part.functionCall)?.functionCall;
  if (!call) return content.parts[0].text;
  const functionResponse = { id: call.id, name: call.name, response: { result: read(call.args) } };
  return gemini([...contents, content, { role: "user", parts: [{ functionResponse }] }]);
}

console.log(await { anthropic, openai, gemini }[provider]());
