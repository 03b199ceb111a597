#include "tools/make_tests/harness.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "tools/make_tests/variants.hpp"

namespace make_tests {
namespace {

// Each takes the imports, the two tolerances and the assertions. Their comparisons are `agrees` in
// values.cpp, and accept any sequence for a list and any type of number.
constexpr std::string_view kPythonHarness = R"({}
#TOFILL

def agrees(actual, expected):
    if isinstance(expected, list):
        return (isinstance(actual, (list, tuple)) and len(actual) == len(expected)
                and all(map(agrees, actual, expected)))
    if isinstance(expected, float) and isinstance(actual, (int, float)):
        return abs(actual - expected) <= max({}, {} * abs(expected))
    return actual == expected

{})";

constexpr std::string_view kCppHarness = R"({}
//TOFILL

template <class Actual, class Expected>
bool agrees_with(const Actual& actual, const Expected& expected) {{
  if constexpr (std::is_floating_point_v<Expected>) {{
    return std::fabs(actual - expected) <= std::fmax({}, {} * std::fabs(expected));
  }} else if constexpr (std::is_arithmetic_v<Expected>) {{
    return actual == expected;
  }} else if constexpr (std::is_same_v<Expected, std::string>) {{
    return std::string() + actual == expected;
  }} else {{
    return std::equal(actual.begin(), actual.end(), expected.begin(), expected.end(),
                      [](const auto& a, const auto& e) {{ return agrees_with(a, e); }});
  }}
}}

int main() {{
{}}}
)";

constexpr std::string_view kJavaHarness = R"({}
class Main {{
//TOFILL

  @SafeVarargs
  static <T> ArrayList<T> listOfItems(T... items) {{
    return new ArrayList<>(Arrays.asList(items));
  }}

  // The compiler infers T from the candidate's parameter, so that it may be a list or an array.
  @SuppressWarnings("unchecked")
  static <T> T listOrArray(Object list, T... witness) {{
    return (T) convertedTo(witness.getClass().getComponentType(), list);
  }}

  static Object convertedTo(Class<?> type, Object value) {{
    if (!type.isArray()) return value;
    List<?> items = (List<?>) value;
    Object array = java.lang.reflect.Array.newInstance(type.getComponentType(), items.size());
    for (int i = 0; i < items.size(); i++) {{
      java.lang.reflect.Array.set(array, i, convertedTo(type.getComponentType(), items.get(i)));
    }}
    return array;
  }}

  static Object plainValue(Object value) {{
    if (value instanceof Boolean) return (Boolean) value ? 1 : 0;
    if (value instanceof Character) return value.toString();
    if (value == null || !value.getClass().isArray()) return value;
    List<Object> items = new ArrayList<>();
    for (int i = 0; i < java.lang.reflect.Array.getLength(value); i++) {{
      items.add(java.lang.reflect.Array.get(value, i));
    }}
    return items;
  }}

  static boolean agreesWith(Object actualValue, Object expectedValue) {{
    Object actual = plainValue(actualValue), expected = plainValue(expectedValue);
    if (actual instanceof List && expected instanceof List) {{
      List<?> got = (List<?>) actual, wanted = (List<?>) expected;
      boolean same = got.size() == wanted.size();
      for (int i = 0; same && i < got.size(); i++) same = agreesWith(got.get(i), wanted.get(i));
      return same;
    }}
    if (!(actual instanceof Number && expected instanceof Number)) return expected.equals(actual);
    double got = ((Number) actual).doubleValue(), wanted = ((Number) expected).doubleValue();
    if (!(expected instanceof Double)) return got == wanted;
    return Math.abs(got - wanted) <= Math.max({}, {} * Math.abs(wanted));
  }}

  public static void main(String[] arguments) {{
{}  }}
}}
)";

// How MBXP spells a type.
std::string usual_spelling(Type type, Syntax syntax, bool is_item = false) {
  const bool is_java = syntax == Syntax::kJava;
  if (type.depth > 0) {
    return fmt::format("{}<{}>", is_java ? "List" : "vector",
                       usual_spelling(type.item(), syntax, true));
  }
  using Names = std::array<const char*, 5>;
  constexpr Names kCpp{"bool", "int", "double", "char", "string"};
  constexpr Names kJava{"boolean", "int", "double", "char", "String"};
  constexpr Names kBoxed{"Boolean", "Integer", "Double", "Character", "String"};
  const Names& java = is_item ? kBoxed : kJava;
  return (is_java ? java : kCpp).at(static_cast<size_t>(type.scalar));
}

class LiteralWriter {
 public:
  // `spelling` is the type in that language, which decides the form of Java's literals.
  LiteralWriter(Syntax syntax, Type type, std::string spelling)
      : syntax_(syntax), scalar_(type.scalar), spelling_(std::move(spelling)) {}

  std::string operator()(const Json& value) const {
    return is_java_array() ? "new " + spelling_ + bare(value) : bare(value);
  }

 private:
  bool is_java_array() const { return syntax_ == Syntax::kJava && spelling_.ends_with("]"); }
  bool is_java(std::string_view ending) const {
    return syntax_ == Syntax::kJava && spelling_.find(ending) != std::string::npos;
  }

  std::string bare(const Json& value) const {
    if (!value.is_array()) return scalar(value);
    std::vector<std::string> items;
    for (const Json& item : value) items.push_back(bare(item));
    const std::string listed = fmt::to_string(fmt::join(items, ", "));
    if (syntax_ == Syntax::kPython) return "[" + listed + "]";
    if (syntax_ == Syntax::kCpp || is_java_array()) return "{" + listed + "}";
    return "listOfItems(" + listed + ")";
  }

  // JSON's literals are those of all three languages, but for these cases.
  std::string scalar(const Json& value) const {
    const std::string text = value.dump();
    if (syntax_ == Syntax::kPython && value.is_boolean()) return value == true ? "True" : "False";
    if (syntax_ != Syntax::kPython && scalar_ == Scalar::kChar) {
      return value == "'" ? R"('\'')" : "'" + text.substr(1, text.size() - 2) + "'";
    }
    if (is_java("long") || is_java("Long")) return text + "L";
    return is_java("float") || is_java("Float") ? text + "f" : text;
  }

  Syntax syntax_;
  Scalar scalar_;
  std::string spelling_;
};

std::string assertion(const Function& function, const Suite& suite, const TestCase& test,
                      Syntax syntax) {
  // C++ gets variables, which a parameter can take by reference.
  std::string variables;
  std::vector<std::string> arguments;
  for (size_t i = 0; i < suite.parameters.size(); ++i) {
    const Parameter& parameter = suite.parameters[i];
    const std::string spelling =
        syntax == function.syntax() ? parameter.spelling : usual_spelling(parameter.type, syntax);
    std::string literal = LiteralWriter(syntax, parameter.type, spelling)(test.arguments[i]);
    if (syntax == Syntax::kJava && function.syntax() != syntax && parameter.type.depth > 0) {
      literal = fmt::format("listOrArray({})", literal);
    }
    arguments.push_back(syntax == Syntax::kCpp ? fmt::format("a{}", i) : literal);
    variables += fmt::format("{} a{} = {}; ", spelling, i, literal);
  }
  const std::string call = fmt::format("f_filled({})", fmt::join(arguments, ", "));

  Type result = suite.result;
  if (result.scalar == Scalar::kChar) result.scalar = Scalar::kString;
  const std::string spelling = usual_spelling(result, syntax);
  const std::string expected = LiteralWriter(syntax, result, spelling)(test.expected);
  if (syntax == Syntax::kPython) return fmt::format("assert agrees({}, {})\n", call, expected);
  if (syntax == Syntax::kJava)
    return fmt::format("    assert agreesWith({}, {});\n", call, expected);
  return fmt::format("  {{ {}{} expected = {}; assert(agrees_with({}, expected)); }}\n", variables,
                     spelling, expected, call);
}

}  // namespace

std::string harness_for(const Function& function, const Suite& suite, Syntax syntax) {
  std::string assertions;
  for (const TestCase& test : suite.cases) assertions += assertion(function, suite, test, syntax);
  const std::string_view compiled = syntax == Syntax::kCpp ? kCppHarness : kJavaHarness;
  return fmt::format(fmt::runtime(syntax == Syntax::kPython ? kPythonHarness : compiled),
                     imports_for(function, syntax), kAbsoluteTolerance, kRelativeTolerance,
                     assertions);
}

}  // namespace make_tests
