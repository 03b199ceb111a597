// The C++ wrapper of TH_HUGGINGFACE_HEAD. Make the plugin with `classifier_task`, and give its
// class these members:
//
//   static constexpr const char* kKind = TH_SEQUENCE_CLASSIFIER;
//   void inherit_labels(tasks::HeadLabels labels);
//   tasks::HeadLabels labels() const;
#pragma once

#include <trainhost/classifier.h>

#include <trainhost/task.hpp>

namespace tasks {

// What the rows of a classifier's output layer mean.
struct HeadLabels {
  std::vector<std::string> names;
  // As in transformers, or empty.
  std::string problem_type{};
  // The tokens to which an input is cut, or 0.
  size_t max_length = 0;

  static HeadLabels from_json(std::string_view text);
  std::string to_json() const;
};

// Like th::task, but the plugin also offers TH_HUGGINGFACE_HEAD.
template <class Class>
th_plugin classifier_task(th::About about) {
  static constexpr th_huggingface_head kHead{
      sizeof(th_huggingface_head), Class::kKind,
      [](void* instance, th_string labels) {
        return th::guard([&] {
          static_cast<Class*>(instance)->inherit_labels(HeadLabels::from_json(th::view(labels)));
        });
      },
      [](void* instance, const th_sink* labels) {
        return th::guard(
            [&] { th::write(labels, static_cast<Class*>(instance)->labels().to_json()); });
      }};
  th_plugin plugin = th::task<Class>(std::move(about));
  plugin.extension = [](const char* id) -> const void* {
    return std::string_view(id) == TH_HUGGINGFACE_HEAD ? &kHead : nullptr;
  };
  return plugin;
}

}  // namespace tasks
