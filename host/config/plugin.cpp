#include "host/config/plugin.hpp"

#include "host/support/error.hpp"

namespace trainhost {
namespace {

std::string title_of(const Section& section) {
  const Library& library = section.library();
  std::string title = fmt::format("{} '{}'", library.kind(), library.name());
  if (section.kind().named && section.name() != library.name()) {
    title += fmt::format(" of [{}]", section.key());
  }
  return title;
}

}  // namespace

ConfiguredPlugin::ConfiguredPlugin(const Section& section)
    : Instance(section.library(),
               {section.name(), section.key(), title_of(section), section.plugin_options(),
                std::bind_front(&Section::refuse, &section)}),
      section_(section) {}

}  // namespace trainhost
