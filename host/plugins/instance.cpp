#include "host/plugins/instance.hpp"

#include "host/support/messages.hpp"

namespace trainhost {
namespace {

const void* host_extension(void* /*context*/, const char* id) {
  return std::string_view(id) == TH_TENSORS ? &tensor_table() : nullptr;
}

}  // namespace

Instance::Instance(const Library& library, Setup setup)
    : library_(library),
      setup_(std::move(setup)),
      options_(setup_.options),
      host_{
          .struct_size = sizeof(th_host),
          .context = this,
          .name = th::borrow(setup_.name),
          .option =
              [](void* self, const char* name) {
                return static_cast<Instance*>(self)->options_.find(name);
              },
          .extension = host_extension,
          .say =
              [](void* self, th_severity severity, th_string message) {
                const std::string& key = static_cast<Instance*>(self)->setup_.key;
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

void Instance::require(std::initializer_list<std::pair<const char*, bool>> functions) const {
  for (const auto& [name, present] : functions) {
    if (!present) {
      refuse("the {} ({}) lacks the function '{}'", setup_.title, library_.path(), name);
    }
  }
}

void Instance::blame(const char* call, std::string_view complaint) const {
  fail("the {} failed in {}: {}", setup_.title, call, complaint);
}

void Instance::rethrow(const char* call, th_error* error) const {
  try {
    th::check(error);
  } catch (const th::Error& cause) {
    if (cause.code() == TH_ERROR_INTERRUPTED) throw;
    if (cause.code() != TH_ERROR_INPUT) blame(call, cause.what());
    if (!cause.option().empty()) setup_.refuse_option(cause.option(), cause.what());
    refuse("{}: {}", setup_.title, cause.what());
  }
  blame(call, "no error was given");
}

}  // namespace trainhost
