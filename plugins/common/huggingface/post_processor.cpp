#include "common/huggingface/post_processor.hpp"

namespace huggingface {
namespace {

Json template_part(const char* kind, const std::string& name) {
  return {{kind, {{"id", name}, {"type_id", 0}}}};
}

// A name for the token in the template. Only its id matters to the post-processor.
std::string label_of(int32_t id, const Json& pipeline) {
  for (const Json& token : list_at(pipeline, "added_tokens")) {
    if (member(token, "id") == id) return text_at(token, "content");
  }
  return std::to_string(id);
}

}  // namespace

PostProcessor read_post_processor(const Json& pipeline) {
  PostProcessor post_processor;
  for (const Json* step : steps_of(member(pipeline, "post_processor"), "processors")) {
    const std::string type = text_at(*step, "type");
    if (type == "BertProcessing" || type == "RobertaProcessing") {
      post_processor.prefix.push_back(step->at("cls").at(1));
      post_processor.suffix.push_back(step->at("sep").at(1));
    } else if (type == "TemplateProcessing") {
      th::Tokens* side = &post_processor.prefix;
      for (const Json& part : list_at(*step, "single")) {
        if (part.contains("Sequence")) {
          side = &post_processor.suffix;
          continue;
        }
        const Json& token = step->at("special_tokens").at(text_at(part.at("SpecialToken"), "id"));
        for (const Json& id : list_at(token, "ids")) side->push_back(id);
      }
    } else if (type != "ByteLevel") {
      unimplemented("post_processor", type);
    }
  }
  return post_processor;
}

void set_post_processor(const PostProcessor& post_processor, Json& pipeline) {
  if (read_post_processor(pipeline) == post_processor) return;
  Json tokens = Json::object();
  Json parts = Json::array();
  const auto append = [&](const th::Tokens& ids) {
    for (const int32_t id : ids) {
      const std::string label = label_of(id, pipeline);
      tokens[label] = {{"id", label}, {"ids", Json::array({id})}, {"tokens", Json::array({label})}};
      parts.push_back(template_part("SpecialToken", label));
    }
  };
  append(post_processor.prefix);
  parts.push_back(template_part("Sequence", "A"));
  append(post_processor.suffix);
  const Json single = parts;
  parts.push_back(template_part("Sequence", "B"));
  append(post_processor.suffix);
  pipeline["post_processor"] = {{"type", "TemplateProcessing"},
                                {"single", single},
                                {"pair", parts},
                                {"special_tokens", tokens}};
}

}  // namespace huggingface
