// Calls a tokenizer's TH_HUGGINGFACE_TOKENIZER as the host does, for any family of model:
//
//   exporter LIBRARY STATE FOLDER MODEL_TYPE SUFFIX ADDED...
//
// SUFFIX is the id that follows a text, or -1.
#include <dlfcn.h>
#include <trainhost/huggingface.h>

#include <iostream>
#include <trainhost/plugin.hpp>

#include "common/option_file.hpp"

namespace {

void export_tokenizer(std::span<char*> arguments) {
  void* library = dlopen(arguments[0], RTLD_NOW);
  if (library == nullptr) throw std::runtime_error(dlerror());
  const th_plugin& plugin =
      *reinterpret_cast<decltype(&trainhost_plugin)>(dlsym(library, "trainhost_plugin"))();
  static const th_value unset{};
  const th_host host{
      .struct_size = sizeof(th_host),
      .option = [](void*, const char*) { return &unset; },
      .extension = [](void*, const char*) -> const void* { return nullptr; },
      .say = [](void*, th_severity, th_string text) { std::cerr << th::view(text) << '\n'; }};
  void* instance = nullptr;
  th::check(plugin.create(&host, &instance));
  if (plugin.load != nullptr) {
    th::check(plugin.load(instance, th::borrow(tokenizers::read_option_file("", arguments[1]))));
  }

  auto write = [&](const char* name, th_string content) {
    std::ofstream(std::filesystem::path(arguments[2]) / name) << th::view(content);
  };
  const std::span<char*> added = arguments.subspan(5);
  const int32_t suffix = std::stoi(arguments[4]);
  const th_tokenizer_folder folder{sizeof(folder), &write,
                                   arguments[3],   added.data(),
                                   added.size(),   th::callback_of(write),
                                   nullptr,        0,
                                   &suffix,        suffix < 0 ? 0U : 1U};
  const void* table = plugin.extension(TH_HUGGINGFACE_TOKENIZER);
  th::check(static_cast<const th_huggingface_tokenizer*>(table)->write(instance, &folder));
  th::check(plugin.destroy(instance));
}

}  // namespace

int main(int count, char** arguments) {
  try {
    export_tokenizer({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
