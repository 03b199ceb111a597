#include "host/config/schema.hpp"

#include "host/config/tables.hpp"
#include "host/support/error.hpp"
#include "host/support/text.hpp"
#include "host/support/toml.hpp"

namespace trainhost {
namespace {

std::string_view item_name(th_option_type type) {
  switch (type) {
    case TH_OPTION_BOOL:
      return "true or false";
    case TH_OPTION_INT:
      return "an integer";
    case TH_OPTION_FLOAT:
      return "a number";
    case TH_OPTION_STRING:
      return "a string";
    case TH_OPTION_PATH:
      return "a path";
    case TH_OPTION_KNOTS:
      return "a number or [[step, value], ...]";
    case TH_OPTION_TABLE:
      return "a table";
    case kFilesOption:
      return "a path, a list of paths or a table of them";
    case TH_OPTION_WEIGHTS:
      return "a name, a list of names or {name = weight}";
    case kPairOption:
      return "a direction such as \"en-de\"";
    case kPluginOption:
      return "a plugin's name or path";
    default:
      return "of a type that this trainhost does not know";
  }
}

bool within(const std::optional<Interval>& interval, double number) {
  return interval && (interval->has_low ? number >= interval->low : number > interval->low) &&
         (interval->has_high ? number <= interval->high : number < interval->high);
}

class Checker {
 public:
  Checker(const th_option& option, const Document& document, std::string key)
      : option_(option), document_(document), key_(std::move(key)) {}

  Json operator()(const Json& value) const {
    if ((option_.flags & TH_OPTION_LIST) == 0) return item(value);
    Json list = Json::array();
    for (const Json& each : as_list(value)) list.push_back(item(each));
    return list;
  }

 private:
  static Json as_list(const Json& value) { return value.is_array() ? value : Json::array({value}); }

  void expect(bool holds, const Json& value) const {
    if (holds) return;
    document_.refuse(key_,
                     fmt::format("must be {}, not {}", type_name(option_), toml_value(value)));
  }

  Json item(const Json& value) const {
    switch (option_.type) {
      case TH_OPTION_BOOL:
        expect(value.is_boolean(), value);
        return value;
      case TH_OPTION_INT:
        return integer(value);
      case TH_OPTION_FLOAT:
        return number(value);
      case TH_OPTION_STRING:
        return choice(value);
      case TH_OPTION_PATH:
        return path(value);
      case TH_OPTION_KNOTS:
        return knots(value);
      case kFilesOption:
        return files(value);
      case TH_OPTION_WEIGHTS:
        return blend(value);
      case kPairOption:
        return pair(value);
      case kPluginOption:
        return choice(value).get<std::string>().ends_with(".so") ? path(value) : value;
      default:
        expect(option_.type == TH_OPTION_TABLE && value.is_object(), value);
        return value;
    }
  }

  double number(const Json& value) const {
    expect(value.is_number() && std::isfinite(value.get<double>()), value);
    if (option_.allowed != nullptr && !within(interval_of(option_), value)) {
      document_.refuse(key_,
                       fmt::format("must be in {}, not {}", option_.allowed, toml_value(value)));
    }
    return value;
  }

  // People write 1e5 for a number of steps.
  int64_t integer(const Json& value) const {
    const double real = number(value);
    expect(value.is_number_integer() || (real == std::floor(real) && std::abs(real) < 0x1p53),
           value);
    return value;
  }

  Json choice(const Json& value) const {
    expect(value.is_string(), value);
    if (option_.allowed == nullptr) return value;
    const std::vector<std::string> choices = split(option_.allowed, '|');
    if (std::ranges::count(choices, value.get<std::string>()) == 0) {
      document_.refuse(key_, fmt::format("cannot be {}. {}", toml_value(value),
                                         suggestion(value.get<std::string>(), choices)));
    }
    return value;
  }

  Json path(const Json& value) const {
    expect(value.is_string() && !value.get<std::string>().empty(), value);
    if ((option_.flags & kMayBeOnHub) != 0 && value.get<std::string>().starts_with(kHubPrefix))
      return value;
    return resolve_path(document_.folder(key_), value).string();
  }

  Json knots(const Json& value) const {
    if (!value.is_array()) return number(value);
    expect(!value.empty(), value);
    Json checked = Json::array();
    for (const Json& knot : value) {
      expect(knot.is_array() && knot.size() == 2 && knot[0].is_number(), value);
      if (std::abs(knot[0].get<double>()) > kMaxSteps) {
        document_.refuse(key_, fmt::format("has a knot at step {}, beyond any run's length",
                                           toml_value(knot[0])));
      }
      const int64_t step = knot[0];
      if (!checked.empty() && step <= checked.back()[0]) {
        document_.refuse(key_, "must have its knots at increasing steps");
      }
      checked.push_back(Json::array({step, number(knot[1])}));
    }
    return checked;
  }

  Json files(const Json& value) const {
    if (value.is_number()) return cut(value);
    expect(!value.empty(), value);
    if (value.is_string()) return path(value);
    const th_option paths{.type = TH_OPTION_PATH, .flags = TH_OPTION_LIST};
    if (!value.is_object()) return Checker(paths, document_, key_)(value);
    Json by_language = Json::object();
    for (const auto& [language, inner] : value.items()) {
      expect(inner.is_string() || inner.is_array(), value);
      by_language[language] =
          Checker(option_, document_, fmt::format("{}.{}", key_, language)).files(inner);
    }
    return by_language;
  }

  Json cut(const Json& value) const {
    expect(!key_.ends_with(".train"), value);
    const double amount = number(value);
    if (value.is_number_float() ? amount <= 0 || amount >= 1 : amount < 1) {
      document_.refuse(key_, "must be a share between 0 and 1, or a whole number of records");
    }
    return value;
  }

  Json blend(const Json& value) const {
    expect(!value.empty(), value);
    if (!value.is_object()) {
      for (const Json& name : as_list(value)) expect(name.is_string(), value);
      return as_list(value);
    }
    const th_option weight{.type = TH_OPTION_KNOTS, .allowed = "[0, inf)"};
    Json weights = Json::object();
    for (const auto& [name, inner] : value.items()) {
      weights[name] = Checker(weight, document_, fmt::format("{}.{}", key_, name))(inner);
    }
    return weights;
  }

  Json pair(const Json& value) const {
    Json languages = value.is_string() ? Json(split(value.get<std::string>(), '-')) : value;
    expect(languages.is_array() && languages.size() == 2 && languages[0].is_string() &&
               languages[1].is_string(),
           value);
    return languages;
  }

  const th_option& option_;
  const Document& document_;
  std::string key_;
};

}  // namespace

Json checked_value(const th_option& option, const Json& value, const Document& document,
                   const std::string& key) {
  return Checker(option, document, key)(value);
}

Json default_value(const th_option& option) {
  if (option.fallback == nullptr) return {};
  const std::optional<Json> value = parse_toml_value(option.fallback);
  if (!value) {
    refuse("a plugin gives its option '{}' the default {}, which is not TOML. Strings need quotes.",
           option.name, option.fallback);
  }
  return *value;
}

std::string type_name(const th_option& option) {
  const bool is_list = (option.flags & TH_OPTION_LIST) != 0;
  return fmt::format("{}{}", is_list ? "a list, each " : "", item_name(option.type));
}

std::string type_and_range(const th_option& option) {
  if (option.allowed == nullptr) return type_name(option);
  return fmt::format("{}, {} {}", type_name(option),
                     option.type == TH_OPTION_STRING ? "one of" : "in", option.allowed);
}

std::optional<Interval> interval_of(const th_option& option) {
  std::array<char, 2> opening{};
  std::array<char, 2> closing{};
  double low = 0;
  double high = 0;
  // NOLINTNEXTLINE(bugprone-unchecked-string-to-number-conversion): too large a bound is infinite.
  if (option.allowed == nullptr || std::sscanf(option.allowed, "%1[[(]%lf ,%lf %1[])]",
                                               opening.data(), &low, &high, closing.data()) != 4) {
    return std::nullopt;
  }
  return Interval{low, high, opening[0] == '[', closing[0] == ']'};
}

}  // namespace trainhost
