// Finding programs, and the folders that they need.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace runners {

namespace fs = std::filesystem;

// A name with a slash is a path. Others are looked for among the tools that trainhost was built
// with, and then on PATH.
std::optional<fs::path> find_tool(const std::string& name);
// All the different programs of that name, in the same order, and then that in /usr/bin.
std::vector<fs::path> find_tools(const std::string& name);

// A file that is installed with the runners. Throws if it is missing.
fs::path beside_this_plugin(const char* name);

// What to mount for a tool to work: the folder above its `bin`, before and after following links.
// If that would expose the user's own files, only the tool itself.
std::vector<fs::path> installation_of(const fs::path& tool);

// A cache key that changes when the tool is replaced.
std::string identity_of(const fs::path& tool);

// The folders to keep out of the sandbox: the user's home, and the current folder, which holds
// runs.
std::vector<fs::path> private_folders();
bool is_under(const fs::path& path, const fs::path& folder);

}  // namespace runners
