#include "tools/verify/checks.hpp"

#include <set>

#include "host/checkpoint/plugin_state.hpp"
#include "host/checkpoint/run_folder.hpp"
#include "host/cli/experiment_loader.hpp"
#include "host/config/schema.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"
#include "host/support/toml.hpp"
#include "tools/common/listing.hpp"
#include "tools/verify/handles.hpp"
#include "tools/verify/results.hpp"

namespace trainhost::verify {
namespace {

void check_options(const Library& library) {
  const TableKind& table = table_of_plugins(library.kind());
  const Document defaults = Document::from_resolved({}, "the defaults");
  std::set<std::string> names;
  for (const th_option& option : library.options()) {
    if (table.owns(option.name)) fail("its option '{}' is one of the host's keys", option.name);
    if (!names.insert(option.name).second) fail("it has two options called '{}'", option.name);
    if (option.type < TH_OPTION_BOOL || option.type > TH_OPTION_WEIGHTS) {
      fail("its option '{}' has no type", option.name);
    }
    if (option.allowed != nullptr && option.type != TH_OPTION_STRING && !interval_of(option)) {
      fail("its option '{}' allows '{}', which is no interval such as [0, 1)", option.name,
           option.allowed);
    }
    if (option.fallback != nullptr) {
      checked_value(option, default_value(option), defaults, option.name);
    }
  }
}

void check_extensions(const Library& library) {
  const auto extension = library.descriptor().extension;
  if (extension != nullptr && extension("trainhost.unknown/1") != nullptr) {
    fail("its function 'extension' gives a table for an id that it cannot know");
  }
}

const Section& section_of(const fs::path& library, ExperimentLoader& loaded) {
  loaded.resolve({}, {});
  for (const Section& section : loaded.experiment().sections()) {
    if (section.kind().plugin_kind == nullptr) continue;
    if (fs::equivalent(section.library().path(), library)) return section;
  }
  refuse("no table of {} uses {}", loaded.experiment().document().file(), library);
}

void train_here(const Arguments& run) {
  if (run_command().run(run) != 0) fail("the run was stopped");
}

}  // namespace

Checks::Checks(Arguments arguments, const fs::path& scratch)
    : arguments_(std::move(arguments)),
      scratch_(scratch),
      children_{scratch, arguments_.number("timeout", 0.1, 1e6).value_or(60)},
      plugin_{resolve_path(".", arguments_.operands.back())} {}

Arguments Checks::short_run(const std::string& name, std::vector<std::string> changes) const {
  const auto path = [&](const std::string& file) { return toml_value((scratch_ / file).string()); };
  std::vector<std::string> all{"train.steps=4", "train.precision=fp32"};
  std::ranges::copy(arguments_.all("set"), std::back_inserter(all));
  all.insert(all.end(), {"run.dir=" + path(name), "run.cache_dir=" + path("cache"),
                         "train.log_every=1", "logger.jsonl.enabled=true"});
  std::ranges::move(changes, std::back_inserter(all));
  return {{config_}, {{"set", all}}};
}

void Checks::train(const Arguments& run) const {
  fs::remove_all(scratch_ / "cache");  // It would stand in for the tokenizer and the dataset.
  children_.run([&] {
    train_here(run);
    return "";
  });
  // A run goes on without a logger or a monitor that fails or hangs, and only warns.
  constexpr std::string_view kWarning = "warning: ";
  const std::string blame = fmt::format("{}the {} '{}'", kWarning, plugin_.kind, plugin_.name);
  for (const std::string& line : split(children_.last_output(), '\n')) {
    if (line.starts_with(blame)) fail("{}", line.substr(kWarning.size()));
  }
}

void Checks::descriptor() {
  const Json found = Json::parse(children_.run([&] {
    const Library& library = Library::load(plugin_.library);
    if (library.is_native() && !library.names_libtorch()) fail("it {}", Library::kUnnamedLibtorch);
    check_options(library);
    check_extensions(library);
    return json_text({library.kind(), library.name()});
  }));
  plugin_.kind = found[0];
  plugin_.name = found[1];
}

void Checks::run() {
  const std::optional<std::string> own = arguments_.text("config");
  std::vector<std::string> refusals;
  for (const fs::path& config :
       own ? std::vector<fs::path>{*own} : write_experiments(plugin_, scratch_)) {
    config_ = config;
    try {
      children_.run([&] {
        ExperimentLoader loaded(short_run("first"), false);
        return section_of(plugin_.library, loaded).key();
      });
      train(short_run("first"));
      return;
    } catch (const th::Error& error) {
      if (error.code() != TH_ERROR_INPUT || own) throw;
      if (std::ranges::count(refusals, error.what()) == 0) refusals.emplace_back(error.what());
    }
  }
  refuse("no built-in experiment suits it. Add --set, or name one of your own with --config.\n{}",
         fmt::join(refusals, "\n"));
}

void Checks::lifecycle() {
  const fs::path empty = scratch_ / "empty";
  fs::create_directory(empty);
  children_.run([&] {
    ExperimentLoader loaded(short_run("unused"), false);
    const Section& section = section_of(plugin_.library, loaded);
    fs::current_path(empty);
    // Two live at once, and the older ends first.
    std::optional<ConfiguredPlugin> older(section);
    const ConfiguredPlugin newer(section);
    older.reset();
    return "";
  });
  if (!fs::is_empty(empty)) {
    fail("creating it writes the file {}, also when a config is only checked",
         fs::directory_iterator(empty)->path().filename());
  }
}

void Checks::repeat() {
  train(short_run("second"));
  if (const auto difference = first_difference(scratch_ / "first", scratch_ / "second")) {
    fail("a second run differs in {}. Draw random numbers only from the host's keys.", *difference);
  }
}

void Checks::resume() {
  Arguments half = short_run("resumed");
  half.flags["stop-after"] = {"2"};
  train(half);
  // Other kinds may need `declare` before `save`. What they save is compared at the end.
  if (plugin_.kind == TH_KIND_TOKENIZER || table_of_plugins(plugin_.kind).is_mutable) {
    children_.run([&] {
      ExperimentLoader loaded(half, false);
      const ConfiguredPlugin instance(section_of(plugin_.library, loaded));
      const Checkpoint saved = open_checkpoint(scratch_ / "resumed");
      load_state(instance, &saved);
      if (!has_same_state(instance, saved)) fail("'save' does not give what 'load' was given");
      return "";
    });
  }
  train(short_run("resumed"));
  if (const auto difference = first_difference(scratch_ / "first", scratch_ / "resumed")) {
    fail("a run that resumes after step 2 differs in {}. Does 'save' give all of its state?",
         *difference);
  }
}

void Checks::division() {
  train(short_run("divided", {"train.micro_batch_tokens=1"}));
  const double whole = first_loss(scratch_ / "first").value_or(0);
  const double divided = first_loss(scratch_ / "divided").value_or(0);
  if (std::abs(whole - divided) > 1e-3 * std::abs(whole)) {
    fail(
        "the first loss is {:.6g} in one batch, but {:.6g} with a batch for each example. A loss "
        "must be a sum, and no example may see another.",
        whole, divided);
  }
}

void Checks::check_model(void (ModelChecks::*check)() const) const {
  children_.run([&] {
    Arguments trained = short_run("first", {"train.tf32=false"});
    trained.operands = {scratch_ / "first"};
    ExperimentLoader loaded(trained, true);
    const Datasets& data = loaded.resolve_for_inference();
    ModelSource source = loaded.source();
    source.keeps_fp32 = true;  // The checks write to the weights.
    ModelContext context(loaded.experiment(), data, source);
    context.load_weights(false);
    const ModelChecks checks(context.predictor());
    (checks.*check)();
    return "";
  });
}

// A model with a config of its own may need columns that only its own task makes.
std::optional<std::string> Checks::why_model_is_unchecked() const {
  try {
    if (arguments_.has("config")) check_model(&ModelChecks::plain_batches);
    return std::nullopt;
  } catch (const th::Error& error) {
    return fmt::format("it takes no batch of tokens alone: {}", error.what());
  }
}

// What a plugin keeps in statics is made once, so only the second of two runs counts.
void Checks::handles() {
  children_.run([&] {
    start_counting_handles();
    train_here(short_run("counted"));
    std::map<std::string, int64_t> before = handles_held();
    train_here(short_run("counted-again"));
    std::vector<std::string> leaks;
    for (const auto& [maker, count] : handles_held()) {
      const int64_t more = count - before[maker];
      if (more > 0) leaks.push_back(fmt::format("{} by {}", more, maker));
    }
    if (!leaks.empty()) fail("each run leaks tensor handles: {}", fmt::join(leaks, ", "));
    return "";
  });
}

}  // namespace trainhost::verify
