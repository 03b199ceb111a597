// A task's methods; task.h explains them. All but the first two are optional.
//
//   void declare(const th::TaskSetup& setup, th_task_info& info);
//   void prepare(const th::Request& request, const th::TaskOutput& output) const;
//   void bind(std::vector<th::Tensor> parameters);
//   void commit(std::span<const std::string_view> changes);
//   th::Tensor loss(const th::Forward& forward);
//   void evaluate(const th::Request& request, const th::TaskOutput& output);
//   void prompt(const th::Request& request, const th::TaskOutput& output);
//   static constexpr const char* kDataDefaults;
#pragma once

#include <trainhost/task.h>

#include <initializer_list>
#include <trainhost/parameter.hpp>
#include <trainhost/plugin.hpp>
#include <trainhost/predictor.hpp>
#include <trainhost/random.hpp>
#include <trainhost/reward.hpp>

namespace th {

class TaskSetup {
 public:
  explicit TaskSetup(const th_task_setup* setup) : setup_(setup) {}

  Predictor predictor() const { return Predictor(setup_->predictor); }
  std::span<const th_direction> directions() const {
    return {setup_->directions, setup_->direction_count};
  }
  RecordSource training_data() const { return RecordSource(setup_->training_data); }
  int32_t default_length() const {
    const int32_t given = current(*setup_).default_length;
    return given > 0 ? given : predictor().model().context;
  }
  bool is_inference_only() const { return setup_->is_inference_only != 0; }
  std::vector<std::string> reward_names() const {
    return {setup_->rewards, setup_->rewards + setup_->reward_count};
  }

  void add_parameter(const Parameter& parameter) const {
    th::add_parameter(setup_->parameters, parameter);
  }
  int32_t add_token(std::string_view name) const {
    int32_t id = -1;
    check(setup_->add_token(setup_->context, borrow(name), &id));
    return id;
  }
  void add_measure(const char* name, bool higher_is_better) const {
    check(setup_->add_measure(setup_->context, name, higher_is_better ? 1 : 0));
  }
  Predictor frozen(std::string_view name) const {
    const th_predictor* found = nullptr;
    check(setup_->find_frozen(setup_->context, borrow(name), &found));
    return Predictor(found);
  }
  Predictor reference(std::string_view name = {}) const {
    const th_predictor* found = nullptr;
    check(setup_->find_reference(setup_->context, borrow(name), &found));
    return Predictor(found);
  }
  Scorer reward(std::string_view name, std::string_view language = {}) const {
    const th_scorer* found = nullptr;
    check(setup_->find_reward(setup_->context, borrow(name), borrow(language), &found));
    return Scorer(found);
  }
  Judge runner(std::string_view language) const {
    const th_judge* found = nullptr;
    check(setup_->find_runner(setup_->context, borrow(language), &found));
    return Judge(found);
  }

 private:
  const th_task_setup* setup_;
};

class Request {
 public:
  explicit Request(const th_request* request) : request_(request) {}

  int64_t step() const { return request_->step; }
  bool training() const { return request_->training != 0; }
  std::string_view from() const { return request_->direction.from; }
  std::string_view to() const { return request_->direction.to; }
  const th_decoding& decoding() const { return *request_->decoding; }

  size_t size() const { return request_->record_count; }
  Record operator[](size_t record) const { return Record(request_->records[record]); }
  uint64_t key(size_t record) const { return request_->keys[record]; }
  Random random(size_t record) const { return Random(key(record)); }

 private:
  const th_request* request_;
};

class TaskOutput {
 public:
  explicit TaskOutput(const th_task_output* output) : output_(output) {}

  void example(size_t record, const Example& example) const {
    check(output_->example(output_->context, record, ExampleViews({&example, 1}).data()));
  }
  void result(size_t record, std::span<const th_column> columns) const {
    const th_record result{columns.data(), columns.size()};
    check(output_->result(output_->context, record, &result));
  }
  void result(size_t record, std::initializer_list<th_column> columns) const {
    result(record, std::span(columns));
  }
  void change(size_t record, std::string_view change) const {
    check(output_->change(output_->context, record, borrow(change)));
  }
  void measure(const char* name, double sum, double count = 1) const {
    check(output_->measure(output_->context, name, sum, count));
  }
  void sample(std::string_view text) const { output_->sample(output_->context, borrow(text)); }
  void tally(size_t record, const char* what) const {
    output_->tally(output_->context, record, what);
  }
  void keep(size_t record, std::string_view line) const {
    check(output_->keep(output_->context, record, borrow(line)));
  }
  void add_count(size_t record, double count) const {
    check(output_->add_count(output_->context, record, count));
  }
  void only_regularize(size_t record) const { output_->only_regularize(output_->context, record); }

 private:
  const th_task_output* output_;
};

namespace detail {

template <class Class, auto Method>
th_error* answer(void* instance, const th_request* request, const th_task_output* output) noexcept {
  return on<Class>(instance,
                   [&](Class& self) { (self.*Method)(Request(request), TaskOutput(output)); });
}

}  // namespace detail

template <class Class>
th_plugin task(About about) {
  using detail::on;
  auto table = sized<th_task>();
  table.declare = [](void* instance, const th_task_setup* setup, th_task_info* info) {
    return on<Class>(instance, [&](Class& self) { self.declare(TaskSetup(setup), *info); });
  };
  table.prepare = detail::answer<Class, &Class::prepare>;
  if constexpr (requires { &Class::bind; }) {
    table.bind = [](void* instance, th_tensor* const* parameters, size_t count) {
      return on<Class>(instance, [&](Class& self) { self.bind(share_all(parameters, count)); });
    };
  }
  if constexpr (requires { &Class::commit; }) {
    table.commit = [](void* instance, const th_string* changes, size_t count) {
      return on<Class>(instance, [&](Class& self) {
        std::vector<std::string_view> views(count);
        std::transform(changes, changes + count, views.begin(), view);
        self.commit(views);
      });
    };
  }
  if constexpr (requires { &Class::loss; }) {
    table.loss = [](void* instance, const th_forward* forward, th_tensor** loss) {
      return on<Class>(instance,
                       [&](Class& self) { *loss = self.loss(Forward(forward)).release(); });
    };
  }
  if constexpr (requires { &Class::evaluate; }) {
    table.evaluate = detail::answer<Class, &Class::evaluate>;
  }
  if constexpr (requires { &Class::prompt; }) table.prompt = detail::answer<Class, &Class::prompt>;
  if constexpr (requires { Class::kDataDefaults; }) table.data_defaults = Class::kDataDefaults;
  return detail::describe<Class>(TH_KIND_TASK, std::move(about), table);
}

}  // namespace th
