package providers

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// builtin is a provider of Pi's own that takes a static key.
type builtin struct {
	variables []string
	// url is the base URL of its models. {NAME} stands for a variable.
	url string
	// others are for wire formats that have another. One baseUrl in models.json replaces them all in Pi.
	others []base
}

// base is the base URL for the requests whose path below it starts with prefix.
type base struct{ prefix, url string }

// How the paths of Pi's wire formats start.
const (
	anthropicPath = "/v1/messages"
	googlePath    = "/models/"
	responsesPath = "/responses"
	decisionPath  = "/systemone"
)

const (
	azure           = "azure"
	azureURL        = "AZURE_OPENAI_BASE_URL"
	bedrock         = "amazon-bedrock"
	cloudflareAI    = "https://api.cloudflare.com/client/v4/accounts/{CLOUDFLARE_ACCOUNT_ID}/ai"
	cloudflareProxy = "https://gateway.ai.cloudflare.com/v1/{CLOUDFLARE_ACCOUNT_ID}/{CLOUDFLARE_GATEWAY_ID}"
	qwen            = "https://token-plan.maas.qwencloudapi.com/compatible-mode/v1"
	qwenChina       = "https://token-plan.maas.qianwenaiapi.com/compatible-mode/v1"
)

// builtins follows the pinned Pi, to which the proxy's tests hold it.
var builtins = map[string]builtin{
	bedrock:                         at("https://bedrock-runtime.us-east-1.amazonaws.com", "AWS_BEARER_TOKEN_BEDROCK").with("/model/eu.", "https://bedrock-runtime.eu-central-1.amazonaws.com"),
	"ant-ling":                      at("https://api.ant-ling.com/v1", "ANT_LING_API_KEY"),
	"anthropic":                     at("https://api.anthropic.com", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_OAUTH_TOKEN"),
	azure:                           at("", "AZURE_OPENAI_API_KEY"),
	"baseten":                       at("https://inference.baseten.co/v1", "BASETEN_API_KEY"),
	"cerebras":                      at("https://api.cerebras.ai/v1", "CEREBRAS_API_KEY"),
	"cloudflare-ai-gateway":         at(cloudflareProxy+"/compat", "CLOUDFLARE_API_KEY").with(anthropicPath, cloudflareProxy+"/anthropic").with(responsesPath, cloudflareProxy+"/openai"),
	"cloudflare-workers-ai":         at(cloudflareAI+"/v1", "CLOUDFLARE_API_KEY").with("/run", cloudflareAI),
	"deepseek":                      at("https://api.deepseek.com", "DEEPSEEK_API_KEY"),
	"fireworks":                     at("https://api.fireworks.ai/inference/v1", "FIREWORKS_API_KEY").with(anthropicPath, "https://api.fireworks.ai/inference"),
	"github-copilot":                at("https://api.individual.githubcopilot.com", "COPILOT_GITHUB_TOKEN"),
	"google":                        at("https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY"),
	"google-vertex":                 at("https://aiplatform.googleapis.com", "GOOGLE_CLOUD_API_KEY"),
	"groq":                          at("https://api.groq.com/openai/v1", "GROQ_API_KEY"),
	"huggingface":                   at("https://router.huggingface.co/v1", "HF_TOKEN"),
	"kimi-coding":                   at("https://api.kimi.com/coding/v1", "KIMI_API_KEY"),
	"meta":                          at("https://api.meta.ai/v1", "META_API_KEY"),
	"minimax":                       at("https://api.minimax.io/anthropic", "MINIMAX_API_KEY"),
	"minimax-cn":                    at("https://api.minimaxi.com/anthropic", "MINIMAX_CN_API_KEY"),
	"mistral":                       at("https://api.mistral.ai", "MISTRAL_API_KEY"),
	"moonshotai":                    at("https://api.moonshot.ai/v1", "MOONSHOT_API_KEY"),
	"moonshotai-cn":                 at("https://api.moonshot.cn/v1", "MOONSHOT_API_KEY"),
	"nvidia":                        at("https://integrate.api.nvidia.com/v1", "NVIDIA_API_KEY"),
	"openai":                        at("https://api.openai.com/v1", "OPENAI_API_KEY"),
	"opencode":                      openCode("https://opencode.ai/inference"),
	"opencode-go":                   openCode("https://opencode.ai/inference/go"),
	"openrouter":                    at("https://openrouter.ai/api/v1", "OPENROUTER_API_KEY").with(anthropicPath, "https://openrouter.ai/api"),
	"qwen-token-plan":               at(qwen, "QWEN_TOKEN_PLAN_TEAM_API_KEY", "QWEN_TOKEN_PLAN_API_KEY"),
	"qwen-token-plan-cn":            at(qwenChina, "QWEN_TOKEN_PLAN_TEAM_CN_API_KEY", "QWEN_TOKEN_PLAN_CN_API_KEY"),
	"qwen-token-plan-individual":    at(qwen, "QWEN_TOKEN_PLAN_INDIVIDUAL_API_KEY", "QWEN_TOKEN_PLAN_API_KEY"),
	"qwen-token-plan-individual-cn": at(qwenChina, "QWEN_TOKEN_PLAN_INDIVIDUAL_CN_API_KEY", "QWEN_TOKEN_PLAN_CN_API_KEY"),
	"radius":                        at("https://radius.pi.dev/v1", "RADIUS_API_KEY"),
	"together":                      at("https://api.together.ai/v1", "TOGETHER_API_KEY"),
	"typesafe":                      at("https://api.typesafe.ai/v1", "TYPESAFE_API_KEY"),
	"vercel-ai-gateway":             at("https://ai-gateway.vercel.sh", "AI_GATEWAY_API_KEY").with(decisionPath, "https://ai-gateway.vercel.sh/typesafe/v1"),
	"xai":                           at("https://api.x.ai/v1", "XAI_API_KEY"),
	"xiaomi":                        at("https://api.xiaomimimo.com/v1", "XIAOMI_API_KEY"),
	"xiaomi-token-plan-ams":         at("https://token-plan-ams.xiaomimimo.com/v1", "XIAOMI_TOKEN_PLAN_AMS_API_KEY"),
	"xiaomi-token-plan-cn":          at("https://token-plan-cn.xiaomimimo.com/v1", "XIAOMI_TOKEN_PLAN_CN_API_KEY"),
	"xiaomi-token-plan-sgp":         at("https://token-plan-sgp.xiaomimimo.com/v1", "XIAOMI_TOKEN_PLAN_SGP_API_KEY"),
	"zai":                           at("https://api.z.ai/api/coding/paas/v4", "ZAI_API_KEY"),
	"zai-coding-cn":                 at("https://open.bigmodel.cn/api/coding/paas/v4", "ZAI_CODING_CN_API_KEY"),
}

// cloudCredentials are read by SDKs that sign each request, or trade them for tokens, inside Pi.
var cloudCredentials = []string{
	"ANTHROPIC_IDENTITY_TOKEN_FILE", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_WEB_IDENTITY_TOKEN_FILE", "GOOGLE_APPLICATION_CREDENTIALS",
}

// keyHeaders are where Pi's wire formats put a provider's key.
var keyHeaders = []string{"Authorization", "X-Api-Key", "X-Goog-Api-Key", "Api-Key", "Cf-Aig-Authorization"}

func at(url string, variables ...string) builtin { return builtin{variables: variables, url: url} }

func (b builtin) with(prefix, url string) builtin {
	b.others = append(b.others, base{prefix, url})
	return b
}

func openCode(root string) builtin {
	return at(root+"/openai/v1", "OPENCODE_API_KEY").
		with(anthropicPath, root+"/anthropic").
		with(googlePath, root+"/google/v1beta").
		with(decisionPath, root+"/systemone/v1")
}

var urlVariable = regexp.MustCompile(`\{CLOUDFLARE_(ACCOUNT|GATEWAY)_ID\}`)

// fillURL fills in a base URL's variables as Pi does, and reports whether all of them are set.
func fillURL(text string, lookup func(string) string) (string, bool) {
	filled := urlVariable.ReplaceAllStringFunc(text, func(variable string) string {
		return cmp.Or(lookup(strings.Trim(variable, "{}")), variable)
	})
	return filled, !urlVariable.MatchString(filled)
}

// defaultBases returns where Pi sends a provider's requests if models.json does not say, or nil if that is not known.
func defaultBases(id string, lookup func(string) string) []base {
	b := builtins[id]
	if b.url == "" {
		return nil
	}
	if id == bedrock {
		if region := cmp.Or(lookup("AWS_REGION"), lookup("AWS_DEFAULT_REGION")); region != "" {
			return []base{{url: "https://bedrock-runtime." + region + ".amazonaws.com"}}
		}
		if lookup("AWS_PROFILE") != "" {
			return nil
		}
	}
	bases := slices.Concat(b.others, []base{{url: b.url}})
	for i := range bases {
		filled, complete := fillURL(bases[i].url, lookup)
		if !complete {
			return nil
		}
		bases[i].url = filled
	}
	return bases
}

// azureVariableURL returns the base URL that Azure's variables give. It beats any in models.json.
func azureVariableURL(lookup func(string) string) string {
	if given := lookup(azureURL); given != "" {
		return given
	}
	if resource := lookup("AZURE_OPENAI_RESOURCE_NAME"); resource != "" {
		return "https://" + resource + ".openai.azure.com"
	}
	return ""
}

var azureHost = regexp.MustCompile(`\.(openai|cognitiveservices|ai)\.azure\.com$`)

// completeURL adds the path that Pi adds to an Azure resource's root. Pi goes by the host, so it won't for the proxy's URL.
func completeURL(id, text string) string {
	parsed, err := url.Parse(text)
	if id != azure || err != nil || !azureHost.MatchString(strings.ToLower(parsed.Hostname())) {
		return text
	}
	if !slices.Contains([]string{"", "/openai", "/openai/v1/responses"}, strings.TrimRight(parsed.Path, "/")) {
		return text
	}
	return parsed.Scheme + "://" + parsed.Host + "/openai/v1"
}
