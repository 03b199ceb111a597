#include "host/plugins/instance.hpp"

#include "host/support/messages.hpp"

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

std::string state_file(const Section& section) { return section.key() + ".state"; }

const void* host_extension(void* /*context*/, const char* id) {
  return std::string_view(id) == TH_TENSORS ? &tensor_table() : nullptr;
}

}  // namespace

Instance::Instance(const Section& section)
    : section_(section),
      title_(title_of(section)),
      options_(section.plugin_options()),
      host_{
          .struct_size = sizeof(th_host),
          .context = this,
          .name = th::borrow(section.name()),
          .option =
              [](void* self, const char* name) {
                return static_cast<Instance*>(self)->options_.find(name);
              },
          .extension = host_extension,
          .say =
              [](void* self, th_severity severity, th_string message) {
                const std::string& key = static_cast<Instance*>(self)->section_.key();
                print_message(severity == TH_WARNING ? "warning: " : "",
                              fmt::format("{}: {}", key, th::view(message)));
              },
      } {
  if (descriptor().create == nullptr) return;
  call("create", [&](void* /*none*/) { return descriptor().create(&host_, &instance_); });
}

Instance::~Instance() {
  try {
    call_if_present("destroy", descriptor().destroy);
  } catch (const std::exception& error) {
    report_late_failure(error.what());
  }
}

std::string Instance::save() const {
  return th::collect<std::string>(
      [&](const th_sink* state) { call_if_present("save", descriptor().save, state); });
}

void Instance::load(std::string_view state) const {
  call_if_present("load", descriptor().load, th::borrow(state));
}

void Instance::save_into(const fs::path& checkpoint_folder) const {
  if (has_state()) File::create(checkpoint_folder / state_file(section_)).write(save());
}

void Instance::restore(const Checkpoint* checkpoint) const {
  if (checkpoint == nullptr || !checkpoint->has(state_file(section_))) return;
  // A logger may have been swapped for another of the same name since then.
  const Json& before = nested_member((*checkpoint)["config"], section_.key() + ".plugin");
  if (fs::path(before.get<std::string>()).stem() !=
      fs::path(section_.get<std::string>("plugin")).stem()) {
    return;
  }
  load(checkpoint->read(state_file(section_)));
}

bool Instance::is_as_saved_in(const Checkpoint& checkpoint) const {
  return save() ==
         (checkpoint.has(state_file(section_)) ? checkpoint.read(state_file(section_)) : "");
}

void Instance::require(std::initializer_list<std::pair<const char*, bool>> functions) const {
  for (const auto& [name, present] : functions) {
    if (!present) {
      refuse("the {} ({}) lacks the function '{}'", title_, section_.library().path(), name);
    }
  }
}

void Instance::blame(const char* call, std::string_view complaint) const {
  fail("the {} failed in {}: {}", title_, call, complaint);
}

void Instance::rethrow(const char* call, th_error* error) const {
  try {
    th::check(error);
  } catch (const th::Error& cause) {
    if (cause.code() == TH_ERROR_INTERRUPTED) throw;
    if (cause.code() != TH_ERROR_INPUT) blame(call, cause.what());
    if (!cause.option().empty()) section_.refuse(cause.option(), cause.what());
    refuse("{}: {}", title_, cause.what());
  }
  blame(call, "no error was given");
}

}  // namespace trainhost
