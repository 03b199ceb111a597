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

// What must be in sight for a tool to work: the folder above its `bin`, before and after following
// links. If that would show the user's own files, just the tool.
std::vector<fs::path> installation_of(const fs::path& tool);

// Changes when the tool is replaced.
std::string identity_of(const fs::path& tool);

// The user's home and the current folder, where runs go.
std::vector<fs::path> private_folders();
bool lies_in(const fs::path& path, const fs::path& folder);

}  // namespace runners
