// Logs to Weights & Biases through its official client, which runs in a Python process.
#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <trainhost/logger.hpp>

#include "common/file_descriptor.hpp"
#include "loggers/json.hpp"
#include "loggers/sample_names.hpp"

namespace {

namespace fs = std::filesystem;
using loggers::Json;

constexpr const char* kSource =
#include "wandb_helper.py.inc"
    ;

// A child process that runs wandb_helper.py. Its output goes to the file `log`.
class Helper {
 public:
  Helper(const std::string& python, fs::path log) : log_(std::move(log)) {
    auto [ours, theirs] = common::make_socket_pair();
    socket_ = std::move(ours);
    fs::create_directories(log_.parent_path());
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, theirs.number(), STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log_.c_str(),
                                     O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0666);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    // The helper gets its own session, so that Ctrl-C does not end it before the last steps are
    // logged.
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
    const std::array<const char*, 4> words{python.c_str(), "-c", kSource, nullptr};
    const int error = posix_spawnp(&process_, words[0], &files, &attributes,
                                   const_cast<char* const*>(words.data()), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) throw std::system_error(error, std::generic_category(), "cannot run " + python);
  }
  Helper(const Helper&) = delete;
  Helper& operator=(const Helper&) = delete;
  ~Helper() {
    socket_ = common::FileDescriptor();
    waitpid(process_, nullptr, 0);
  }

  void call(const Json& message) const {
    common::send_message(socket_, loggers::json_text(message));
    const std::optional<std::string> error = common::receive_message(socket_);
    if (!error) throw std::runtime_error("its Python process has ended; see " + log_.string());
    if (!error->empty()) throw std::runtime_error(*error);
  }

 private:
  fs::path log_;
  common::FileDescriptor socket_;
  pid_t process_ = 0;
};

class Wandb {
 public:
  static constexpr uint32_t kFlags = TH_LOGGER_TENSOR_RANKS;

  explicit Wandb(const th::Host& host) : host_(host) {}

  void start(const th_run& run) {
    const bool has_peers = host_.get<bool>("per_tensor_rank") && run.tensor_ranks > 1;
    if (run.tensor_rank > 0 && !has_peers) return;
    const std::string suffix = has_peers ? fmt::format("_tp_group_{}", run.tensor_rank) : "";
    // Tensor rank 0 uses the run's own id, so that its W&B run continues if the mesh changes.
    Json init{{"id", run.id + (run.tensor_rank > 0 ? suffix : "")},
              {"name", run.name + suffix},
              {"config", Json::parse(th::view(run.config_json))}};
    if (std::getenv("WANDB_PROJECT") == nullptr) init["project"] = "trainhost";
    if (has_peers) init["group"] = run.name;
    for (const char* option : {"project", "entity", "group", "mode"}) {
      if (const auto value = host_.find<std::string>(option)) init[option] = *value;
    }
    if (const auto tags = host_.find<std::vector<std::string>>("tags")) init["tags"] = *tags;

    helper_.emplace(host_.get<std::string>("python"),
                    fs::path(run.folder) / "wandb" / fmt::format("helper{}.log", suffix));
    call({{"folder", run.folder}, {"config", th::view(run.config)}, {"init", init}});
  }

  void report(const th_report& report) const {
    Json numbers{{"time", report.time}};
    for (const th_number& number : th::numbers(report)) {
      numbers[number.name] = loggers::number_or_name(number.value);
    }
    call({{"call", "report"}, {"step", report.step}, {"numbers", numbers}});
  }

  void text(int64_t step, std::string_view name, std::string_view text) {
    call({{"call", "text"}, {"step", step}, {"name", names_.next(step, name)}, {"text", text}});
  }

  void finish(th_outcome outcome) const {
    call({{"call", "finish"}, {"exit_code", outcome == TH_FAILED ? 1 : 0}});
  }

 private:
  void call(const Json& message) const {
    if (helper_) helper_->call(message);
  }

  th::Host host_;
  std::optional<Helper> helper_;
  loggers::SampleNames names_;
};

constexpr th_option text_option(const char* name, const char* help, const char* allowed = nullptr) {
  return th::option(name, TH_OPTION_STRING, nullptr, help, allowed, TH_OPTION_MUTABLE);
}

}  // namespace

TH_EXPORT(th::logger<Wandb>({
    .name = "wandb",
    .summary = "Logs to Weights & Biases, through its Python client",
    .options =
        {
            text_option("project", "By default WANDB_PROJECT, else trainhost"),
            text_option("entity", "The user or team; by default the client's choice"),
            text_option("group", "For runs that belong together"),
            text_option("mode", "By default WANDB_MODE, else online", "online|offline"),
            th::option("tags", TH_OPTION_STRING, nullptr, "Labels for the run", nullptr,
                       TH_OPTION_LIST | TH_OPTION_MUTABLE),
            th::option("per_tensor_rank", TH_OPTION_BOOL, "false",
                       "Open a run for each tensor-parallel rank, in one group", nullptr,
                       TH_OPTION_MUTABLE),
            th::option("python", TH_OPTION_STRING, "'python3'", "A Python that has wandb", nullptr,
                       TH_OPTION_MUTABLE),
        },
}))
