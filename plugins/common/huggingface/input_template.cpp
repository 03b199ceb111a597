#include "common/huggingface/input_template.hpp"

#include "common/huggingface/classes.hpp"
#include "common/huggingface/post_processor.hpp"
#include "common/huggingface/settings.hpp"

namespace huggingface {
namespace {

// Appends a text, with the tokens before and after it.
InputTemplate extended(InputTemplate parts, const th::Tokens& before, th_input_part text,
                       const th::Tokens& after) {
  for (const int32_t token : before) parts.push_back({token, text.type});
  parts.push_back(text);
  for (const int32_t token : after) parts.push_back({token, text.type});
  return parts;
}

InputTemplate listed_parts(const Json& step, const char* key) {
  InputTemplate parts;
  for (const Json& part : list_at(step, key)) {
    if (const Json& text = member(part, "Sequence"); !text.is_null()) {
      parts.push_back({text.at("id") == "A" ? TH_FIRST_TEXT : TH_SECOND_TEXT, text.at("type_id")});
      continue;
    }
    const Json& token = part.at("SpecialToken");
    for (const Json& id : list_at(step.at("special_tokens").at(text_at(token, "id")), "ids")) {
      parts.push_back({id, token.at("type_id")});
    }
  }
  return parts;
}

InputTemplates templates_of(const TokenizerClass* rules, const Files& files, const Json& pipeline) {
  using enum TokenizerClass::Template;
  const auto [prefix, suffix] = read_post_processor(pipeline);
  const InputTemplate single = extended({}, prefix, {TH_FIRST_TEXT, 0}, suffix);
  const auto with_second = [&](const th::Tokens& before, int32_t type, const th::Tokens& after) {
    return InputTemplates{single, extended(single, before, {TH_SECOND_TEXT, type}, after)};
  };
  InputTemplates like_bert = with_second({}, 1, suffix);
  InputTemplates like_roberta = with_second(suffix, 0, suffix);
  InputTemplates repeated = with_second(prefix, 1, suffix);

  if (rules != nullptr && (rules->text_template != kAsInFile || !files.contains(kTokenizerFile))) {
    if (rules->kind == TokenizerClass::Kind::kWordPiece) return like_bert;
    const bool has_both_ends =
        rules->text_template == kClsAndSep || rules->text_template == kBosAndEos;
    return has_both_ends ? like_roberta : repeated;
  }
  for (const Json* step : steps_of(member(pipeline, "post_processor"), "processors")) {
    const std::string type = text_at(*step, "type");
    if (type == "BertProcessing") return like_bert;
    if (type == "RobertaProcessing") return like_roberta;
    if (type == "TemplateProcessing" && !list_at(*step, "pair").empty()) {
      return {listed_parts(*step, "single"), listed_parts(*step, "pair")};
    }
  }
  return repeated;
}

bool gives_token_types(const Files& files, const std::string& class_name) {
  const Json settings = settings_in(files);
  const Json& inputs = member(settings, "model_input_names");
  if (!inputs.is_array()) return class_name == "BertTokenizer";
  return std::ranges::find(inputs, Json("token_type_ids")) != inputs.end();
}

}  // namespace

InputTemplates read_input_templates(const Files& files, const std::string& class_name,
                                    const Json& pipeline) {
  InputTemplates templates = templates_of(find_class(class_name), files, pipeline);
  if (gives_token_types(files, class_name)) return templates;
  for (InputTemplate& parts : templates) {
    for (th_input_part& part : parts) part.type = 0;
  }
  return templates;
}

}  // namespace huggingface
