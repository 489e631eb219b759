// Usage: node providers.mjs PACKAGES [VARIABLES]
//
// Prints a case for each of Pi's providers with a static key, each of its variables, and each of its wire formats
// and base URLs. With VARIABLES, a JSON object, it instead has Pi's own model runtime make one call for each case.
const [packages, variables] = process.argv.slice(2);
const { builtinProviders } = await import(`${packages}/pi-ai/dist/providers/all.js`);
const { findEnvKeys } = await import(`${packages}/pi-ai/dist/env-api-keys.js`);

const cases = new Map();
const everythingSet = new Proxy({}, { get: () => "set" });
for (const provider of builtinProviders().filter((p) => p.auth.apiKey)) {
	// Pi lists Bedrock's token with its cloud credentials.
	const names = provider.id === "amazon-bedrock" ? ["AWS_BEARER_TOKEN_BEDROCK"] : findEnvKeys(provider.id, everythingSet);
	for (const variable of names) {
		for (const { api, baseUrl, id, type } of provider.getAllModels?.() ?? provider.getModels()) {
			const name = [provider.id, variable, api, baseUrl].join(" ").trim();
			cases.set(name, { name, provider: provider.id, variable, baseUrl, model: id, type: type ?? "chat" });
		}
	}
}
if (!variables) {
	console.log(JSON.stringify([...cases.values()]));
	process.exit(0);
}

const { ModelRuntime } = await import(`${packages}/pi-coding-agent/dist/core/model-runtime.js`);
const runtime = await ModelRuntime.create();
for (const c of cases.values()) {
	const model = runtime.getModelOfType(c.type, c.provider, c.model);
	if (!model.baseUrl.startsWith("http://127.0.0.1:")) throw new Error(`${c.name} is at ${model.baseUrl}`);
	process.env[c.variable] = JSON.parse(variables)[c.variable];
	const options = { headers: { "x-case": c.name }, sessionId: "session", maxRetries: 0 };
	let result;
	if (c.type === "classifier") {
		const questions = { good: { type: "bool", instructions: "Is it good?", criteria: { true: "yes", false: "no" } } };
		result = await runtime.classify(model, { state: { text: "hello" }, questions }, options);
	} else if (c.type === "image") {
		result = await runtime.generateImages(model, { input: [{ type: "text", text: "a fox" }] }, options);
	} else {
		const tools = [{ name: "bash", description: "Runs a command", parameters: { type: "object", properties: {} } }];
		const messages = [{ role: "user", content: "hello", timestamp: 0 }];
		result = await runtime.completeSimple(model, { systemPrompt: "Be brief.", messages, tools }, options);
	}
	console.log(`${c.name}: ${result.errorMessage}`);
	delete process.env[c.variable];
}
process.exit(0);
