#include "tools/download/settings.hpp"

#include <regex>

#include "common/environment.hpp"
#include "common/http/client.hpp"
#include "host/support/error.hpp"

namespace download {
namespace {

// With "~", $NAME and ${NAME} expanded, since a file of variables is not always read by a shell.
fs::path path_variable(const char* name, const fs::path& fallback) {
  static const std::regex reference(R"(\$(\w+)|\$\{(\w+)\})");
  std::string rest = env::get(name, fallback);
  std::string path;
  for (std::smatch found; std::regex_search(rest, found, reference); rest = found.suffix()) {
    path += found.prefix();
    path += env::get(found.format("$1$2").c_str(), found.str());
  }
  return trainhost::resolve_path(".", path + rest + "/");
}

std::string token_for(const fs::path& home) {
  if (env::get_flag("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return "";
  std::string token = env::get("HF_TOKEN", env::get("HUGGING_FACE_HUB_TOKEN"));
  const fs::path file = path_variable("HF_TOKEN_PATH", home / "token");
  if (token.empty() && fs::is_regular_file(file)) token = trainhost::read_file(file);
  std::erase_if(token, [](unsigned char c) { return std::isspace(c) != 0; });
  return token;
}

}  // namespace

Settings Settings::from_environment() {
  const fs::path home =
      path_variable("HF_HOME", fs::path(env::get("XDG_CACHE_HOME", "~/.cache")) / "huggingface");
  std::string endpoint = env::get("HF_ENDPOINT", "https://huggingface.co");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  if (!http::parse(endpoint)) trainhost::refuse("HF_ENDPOINT must be an http or https URL");
  return {
      .endpoint = endpoint,
      .token = token_for(home),
      .cache = path_variable("HF_HUB_CACHE", path_variable("HUGGINGFACE_HUB_CACHE", home / "hub")),
      .is_offline = env::get_flag("HF_HUB_OFFLINE", env::get_flag("TRANSFORMERS_OFFLINE")),
      .shows_progress = !env::get_flag("HF_HUB_DISABLE_PROGRESS_BARS"),
      .uses_symlinks = !env::get_flag("HF_HUB_DISABLE_SYMLINKS"),
      .metadata_timeout_seconds = env::get_number("HF_HUB_ETAG_TIMEOUT", 10),
      .download_timeout_seconds = env::get_number("HF_HUB_DOWNLOAD_TIMEOUT", 30),
  };
}

}  // namespace download
