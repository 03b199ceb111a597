// libFuzzer's entry point. Any template must give text or a jinja::Error.
#include <jinja/template.hpp>

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto variables = jinja::Json::parse(R"({
    "messages": [{"role": "system", "content": " a\u00e9\n"}, {"role": "user", "content": "b"},
                 {"role": "assistant", "content": "", "tool_calls":
                   [{"function": {"name": "f", "arguments": {"x": [1, 2.5, null, true]}}}]}],
    "tools": [{"type": "function", "function": {"name": "f", "description": "d", "parameters": {}}}],
    "add_generation_prompt": true, "bos_token": "<s>", "eos_token": "</s>"})");
  try {
    const jinja::Text text = jinja::Template({data, size}).render(variables, {}, {.tm_mday = 1});
    if (text.origins.size() != text.bytes.size()) std::abort();
  } catch (const jinja::Error&) {
    return 0;
  }
  return 0;
}
