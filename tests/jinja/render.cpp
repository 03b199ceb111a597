// Reads JSON lines of {"template", "variables"}, and answers each with {"text", "own"} or
// {"error"}. "own" is the text without the bytes that came from the variable "messages".
#include <iostream>
#include <jinja/template.hpp>

namespace {

using jinja::Json;

Json answer(const Json& request) {
  const Json& variables = request.at("variables");
  jinja::Origins origins;
  if (variables.contains("messages")) origins[&variables["messages"]] = 1;
  try {
    const jinja::Text text = jinja::Template(request.at("template").get<std::string>())
                                 .render(variables, origins, {.tm_mday = 3, .tm_year = 101});
    std::string own;
    for (size_t at = 0; at < text.bytes.size(); ++at) {
      if (text.origins.at(at) == jinja::kTemplate) own += text.bytes[at];
    }
    return {{"text", text.bytes}, {"own", own}};
  } catch (const jinja::Error& error) {
    return {{"error", error.what()}};
  }
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape): any other exception should fail the test.
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << answer(Json::parse(line)).dump(-1, ' ', false, Json::error_handler_t::replace)
              << '\n';
  }
}
