#include "host/plugins/library.hpp"

#include <elf.h>

#include <boost/dll/shared_library.hpp>
#include <map>

#include "host/support/error.hpp"
#include "host/support/hash.hpp"
#include "host/support/helpers.hpp"
#include "host/support/toml.hpp"
#include "host/tensor/runtime.hpp"

namespace trainhost {
namespace {

constexpr const char* kEntry = "trainhost_plugin";
// The headers of ABI 1.0 left it to the author to name the LibTorch. They were released with this
// one.
constexpr std::string_view kLibtorchOfFirstRelease = "trainhost-libtorch=2.14.1";

// The loader maps a file without checking its length, and dies on one that was cut short.
void check_is_library(const fs::path& path, std::string_view contents) {
  if (contents.empty()) refuse("{} is not a plugin: the file is empty", path);
  if (!contents.starts_with(ELFMAG) || contents.size() < sizeof(Elf64_Ehdr)) {
    refuse("{} is not a plugin: it is no shared library", path);
  }
  Elf64_Ehdr header{};
  std::memcpy(&header, contents.data(), sizeof(header));
  if (header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_shoff > contents.size()) {
    refuse("{} is not a plugin: the library is cut short", path);
  }
}

// `build` is a TH_LIBTORCH_BUILD, or whatever a plugin put in its place.
void check_libtorch(const fs::path& path, std::string_view build) {
  const auto version = [](std::string_view text) { return text.substr(text.find('=') + 1); };
  if (version(build) == version(libtorch_build())) return;
  refuse("{} was built with LibTorch {}, but this trainhost has LibTorch {}. Rebuild the plugin.",
         path, version(build), version(libtorch_build()));
}

// Loading a library made for another LibTorch fails on some symbol, or crashes, so look first.
std::optional<std::string> libtorch_build_in(const std::string& contents) {
  const std::string_view own = libtorch_build();
  const size_t found = contents.find(own.substr(0, own.find('=') + 1));
  if (found == std::string::npos) return std::nullopt;
  return contents.c_str() + found;
}

// Whether a loaded library has LibTorch among its dependencies, direct or not, or takes its symbols
// from the host.
bool needs_libtorch(const fs::path& path, std::string_view contents) {
  using namespace std::string_view_literals;
  constexpr const char* kTorchCheckFail = "_ZN3c106detail14torchCheckFailEPKcS2_jS2_";
  const boost::dll::shared_library library(path.string());
  return library.has(kTorchCheckFail) || contents.find("\0_ZN3c10"sv) != std::string_view::npos ||
         contents.find("\0_ZN2at"sv) != std::string_view::npos;
}

bool has_loaded_third_party = false;

const th_plugin* enter(const fs::path& path) {
  has_loaded_third_party |= !is_within(path, bundled_folder());
  namespace dll = boost::dll;
  static auto& libraries = *new std::vector<dll::shared_library>;  // Leaked, so never unloaded.
  try {
    libraries.emplace_back(path.string(), dll::load_mode::rtld_now | dll::load_mode::rtld_local);
  } catch (const std::exception& error) {
    refuse("cannot load {}: {}", path, error.what());
  }
  if (!libraries.back().has(kEntry)) {
    refuse("{} is not a plugin: it does not export the function {}", path, kEntry);
  }
  const th_plugin* descriptor = nullptr;
  if (th_error* error =
          th::guard([&] { descriptor = libraries.back().get<const th_plugin*()>(kEntry)(); })) {
    const std::string message(th::view(error->message));
    th_error_release(error);
    fail("{} failed in {}: {}", path, kEntry, message);
  }
  if (descriptor == nullptr) refuse("{} is not a plugin: {} returned NULL", path, kEntry);
  return descriptor;
}

}  // namespace

const Library& Library::load(const fs::path& path) {
  static std::map<fs::path, Library> loaded;
  const auto found = loaded.find(path);
  return found != loaded.end() ? found->second : loaded.emplace(path, Library(path)).first->second;
}

bool Library::are_all_bundled() { return !has_loaded_third_party; }

Library::Library(fs::path path) : path_(std::move(path)) {
  const std::string contents = read_file(path_);
  check_is_library(path_, contents);
  const std::optional<std::string> build = libtorch_build_in(contents);
  if (build) check_libtorch(path_, *build);
  hash_ = hash_of(contents);
  read_descriptor(enter(path_));
  names_libtorch_ = build || descriptor_.libtorch != nullptr;
  is_native_ = names_libtorch_ || needs_libtorch(path_, contents);
  const bool is_of_first_release =
      descriptor_.abi_minor == 0 && libtorch_build() == kLibtorchOfFirstRelease;
  if (is_native_ && !names_libtorch_ && !is_of_first_release) {
    refuse("{} {}", path_, kUnnamedLibtorch);
  }
}

void Library::read_descriptor(const th_plugin* given) {
  if (given->abi_major != TH_ABI_MAJOR || given->abi_minor > TH_ABI_MINOR) {
    refuse(
        "{} was built for plugin ABI version {}.{}, but this trainhost has {}.{}. Rebuild the "
        "plugin.",
        path_, given->abi_major, given->abi_minor, TH_ABI_MAJOR, TH_ABI_MINOR);
  }
  descriptor_ = th::current(*given);
  if (descriptor_.kind == nullptr || descriptor_.name == nullptr ||
      descriptor_.functions == nullptr) {
    refuse("{} is not a plugin: its descriptor lacks a kind, a name or functions", path_);
  }
  if ((descriptor_.save == nullptr) != (descriptor_.load == nullptr)) {
    refuse("{} has only one of the functions save and load", path_);
  }
  if (descriptor_.libtorch != nullptr) check_libtorch(path_, descriptor_.libtorch);
  if (descriptor_.summary == nullptr) descriptor_.summary = "";
  if (descriptor_.presets != nullptr) {
    presets_ = parse_toml(descriptor_.presets, fmt::format("the presets of {}", path_));
  }
  options_ = th::current_array(descriptor_.options, descriptor_.option_count);
  for (th_option& option : options_) {
    if (option.name == nullptr) refuse("{} has an option without a name or a struct_size", path_);
    if (option.help == nullptr) option.help = "";
  }
}

}  // namespace trainhost
