// A task whose hypotheses are written out in its source, as "BEAM;BEAM/SAMPLE;SAMPLE".
#include <ranges>
#include <trainhost/task.hpp>

namespace {

class Echo {
 public:
  static void declare(const th::TaskSetup& /*setup*/, th_task_info& info) {
    info.flags = TH_TASK_SOURCES_ONLY;
  }

  void prepare(const th::Request& /*request*/, const th::TaskOutput& /*output*/) const {}

  void evaluate(const th::Request& request, const th::TaskOutput& output) const {
    for (size_t i = 0; i < request.size(); ++i) {
      const std::string_view script = request[i].text("text.raw");
      const std::string_view chosen = request.decoding().temperature > 0
                                          ? script.substr(script.find('/') + 1)
                                          : script.substr(0, script.find('/'));
      std::vector<std::string> names(request.decoding().hypotheses);
      std::vector<th_column> columns;
      for (const auto hypothesis :
           std::views::split(chosen, ';') | std::views::take(names.size())) {
        names[columns.size()] = th::numbered("hypothesis", columns.size());
        columns.push_back(th::column(names[columns.size()].c_str(), hypothesis));
      }
      output.result(i, columns);
    }
  }
};

}  // namespace

TH_EXPORT(th::task<Echo>({.name = "echo", .summary = "Answers as its source says"}))
