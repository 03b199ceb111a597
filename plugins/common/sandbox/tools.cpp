#include "common/sandbox/tools.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <trainhost/error.hpp>

#include "common/unicode.hpp"

namespace runners {
namespace {

bool is_program(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error) && access(path.c_str(), X_OK) == 0;
}

bool is_installation(const fs::path& folder) {
  const auto is_inside = [&](const fs::path& each) { return is_under(each, folder); };
  return folder.filename() != ".local" && folder != folder.root_path() &&
         (folder == "/usr" || std::ranges::none_of(private_folders(), is_inside));
}

std::string tool_folders() {
  const char* path = std::getenv("PATH");
  return fmt::format("{}:{}", TRAINHOST_TOOL_PATH, path != nullptr ? path : "/usr/bin:/bin");
}

std::vector<fs::path> programs_in(std::string_view folders, const std::string& name) {
  std::vector<fs::path> found;
  for (const std::string_view folder : unicode::split(folders, ':')) {
    const fs::path tool = fs::path(folder) / name;
    const auto is_same = [&](const fs::path& other) { return fs::equivalent(tool, other); };
    if (!folder.empty() && is_program(tool) && std::ranges::none_of(found, is_same)) {
      found.push_back(fs::absolute(tool).lexically_normal());
    }
  }
  return found;
}

}  // namespace

std::optional<fs::path> find_tool(const std::string& name) {
  const bool is_path = name.find('/') != std::string::npos;
  const std::vector<fs::path> found = programs_in(is_path ? "." : tool_folders(), name);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

std::vector<fs::path> find_tools(const std::string& name) {
  return programs_in(tool_folders() + ":/usr/bin", name);
}

fs::path beside_this_plugin(const char* name) {
  static constexpr char kInThisLibrary = 0;
  Dl_info library{};
  dladdr(&kInThisLibrary, &library);
  fs::path path = fs::canonical(library.dli_fname).replace_filename(name);
  if (!fs::exists(path)) {
    throw th::InputError(fmt::format("{} is missing; runners need it beside them", path.string()));
  }
  return path;
}

std::vector<fs::path> installation_of(const fs::path& tool) {
  std::vector<fs::path> needed;
  for (const fs::path& path : {tool, fs::canonical(tool)}) {
    const fs::path prefix = path.parent_path().parent_path();
    needed.push_back(path.parent_path().filename() == "bin" && is_installation(prefix) ? prefix
                                                                                       : path);
  }
  return needed;
}

std::string identity_of(const fs::path& tool) {
  return fmt::format("{} {} {} {}", tool.string(), fs::canonical(tool).string(),
                     fs::file_size(tool), fs::last_write_time(tool).time_since_epoch().count());
}

std::vector<fs::path> private_folders() {
  std::vector<fs::path> folders{fs::current_path()};
  const char* home = std::getenv("HOME");
  std::error_code error;
  if (home != nullptr && fs::is_directory(home, error)) folders.push_back(fs::canonical(home));
  return folders;
}

bool is_under(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace runners
