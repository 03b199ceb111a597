// trainhost plugins new KIND NAME: copies a kind's template into a new project.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <boost/algorithm/string/replace.hpp>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>
#include <trainhost/error.hpp>

namespace {

namespace fs = std::filesystem;

// The installation's prefix. This program is in lib/trainhost/helper.
fs::path installation() {
  return fs::canonical(fs::read_symlink("/proc/self/exe").parent_path() / "../../..");
}

std::set<std::string> kinds_in(const fs::path& templates) {
  std::set<std::string> kinds;
  for (const fs::path& folder : fs::directory_iterator(templates)) {
    if (fs::exists(folder / "plugin.cpp")) kinds.insert(folder.filename());
  }
  return kinds;
}

// A plugin's name must be valid as a file name, a CMake target and a bare TOML key.
bool is_valid_name(std::string_view name) {
  const auto is_allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  };
  return !name.empty() && std::isalpha(static_cast<unsigned char>(name[0])) != 0 &&
         std::ranges::all_of(name, is_allowed);
}

void copy_filled_in(const fs::path& source, const std::string& kind, const std::string& name) {
  std::string file = source.filename();
  if (file == "plugin.cpp") file = name + ".cpp";
  if (file == "gitignore") file = ".gitignore";
  std::ostringstream text;
  text << std::ifstream(source).rdbuf();
  std::ofstream copy(fs::path(name) / file);
  copy << boost::replace_all_copy(boost::replace_all_copy(text.str(), "@KIND@", kind), "@NAME@",
                                  name)
       << std::flush;
  if (!text || !copy) {
    throw std::runtime_error(fmt::format("cannot copy {} to {}/{}", source.string(), name, file));
  }
}

void make_project(const std::string& kind, const std::string& name) {
  const fs::path templates = installation() / "share/trainhost/templates";
  if (const std::set<std::string> kinds = kinds_in(templates); !kinds.contains(kind)) {
    throw th::InputError(
        fmt::format("there is no kind '{}'. The kinds are: {}", kind, fmt::join(kinds, ", ")));
  }
  if (!is_valid_name(name)) {
    throw th::InputError(fmt::format(
        "a plugin's name is a letter, then letters, digits, '_' and '-', so not '{}'", name));
  }
  if (fs::exists(fs::symlink_status(name)) || !fs::create_directory(name)) {
    throw th::InputError(fmt::format("./{} exists already. Choose another name.", name));
  }
  try {
    for (const fs::path& folder : {templates / "common", templates / kind}) {
      for (const fs::path& source : fs::directory_iterator(folder)) {
        copy_filled_in(source, kind, name);
      }
    }
  } catch (...) {
    fs::remove_all(name);
    throw;
  }
  fmt::print(stderr,
             "made the {0} plugin ./{1}, whose code is {1}.cpp. To try it:\n\n"
             "  cd {1}\n"
             "  cmake -B build -DCMAKE_PREFIX_PATH=\"{2}\"\n"
             "  cmake --build build\n"
             "  \"{2}/bin/trainhost\" run try.toml\n",
             kind, name, installation().string());
}

}  // namespace

int main(int argc, char** argv) {
  try {
    if (argc != 3) throw th::InputError("the usage is: trainhost plugins new KIND NAME");
    make_project(argv[1], argv[2]);
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return dynamic_cast<const th::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
