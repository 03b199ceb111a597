// Recursive descent, with the precedence of Jinja's own parser.
#include "jinja/parser.hpp"

#include <algorithm>
#include <charconv>

#include "jinja/lexer.hpp"
#include "jinja/scopes.hpp"

namespace jinja {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view source) : tokens_(tokenize(source)) {}

  Node run() { return block({}); }

 private:
  using enum Node::Kind;
  using Words = std::initializer_list<std::string_view>;
  // A level of nesting takes a dozen calls here, so it counts for more than elsewhere.
  static constexpr int kLevelCost = 4;

  const Token& peek(size_t ahead = 0) const {
    return tokens_[std::min(at_ + ahead, tokens_.size() - 1)];
  }

  // Whether that token is one of these names or symbols.
  bool sees(Words words, size_t ahead = 0) const {
    const Token& token = peek(ahead);
    return (token.kind == Token::Kind::kName || token.kind == Token::Kind::kSymbol) &&
           std::ranges::count(words, token.text) > 0;
  }

  const std::string& next() {
    const Token& token = peek();
    ++at_;
    return token.text;
  }

  bool take(std::string_view word) { return sees({word}) && !next().empty(); }

  [[noreturn]] void refuse(std::string_view cause) const {
    fail("line {}: {}", peek().line, cause);
  }

  [[noreturn]] void refuse_for_lack_of(std::string_view wanted) const {
    refuse(fmt::format("expected {}, not {}", wanted,
                       peek().kind == Token::Kind::kEnd
                           ? "the end"
                           : fmt::format("{:?}", peek().text.substr(0, 40))));
  }

  void expect(std::string_view word) {
    if (!take(word)) refuse_for_lack_of(fmt::format("'{}'", word));
  }

  const std::string& name() {
    if (peek().kind != Token::Kind::kName) refuse_for_lack_of("a name");
    return next();
  }

  static void adopt(Node& parent, Node child) {
    parent.height = std::max(parent.height, checked_depth(child.height + 1));
    parent.children.push_back(std::move(child));
  }

  template <class... Children>
  Node node(Node::Kind kind, std::string name = {}, Children... children) const {
    Node made{kind, tokens_[std::clamp<size_t>(at_, 1, tokens_.size()) - 1].line, std::move(name)};
    (adopt(made, std::move(children)), ...);
    return made;
  }

  Node constant(Value value) const {
    Node made = node(kConstant);
    made.constant = std::move(value);
    return made;
  }

  // Statements up to one of the tags `ends`, whose name is the next token then.
  Node block(Words ends) {
    const Level level(depth_, kLevelCost);
    Node body = node(kBlock);
    while (peek().kind != Token::Kind::kEnd) {
      if (peek().kind == Token::Kind::kText) {
        adopt(body, constant(text_of(next())));
      } else if (take("{{")) {
        adopt(body, tuple());
        expect("}}");
      } else {
        expect("{%");
        if (sees(ends)) return body;
        adopt(body, statement());
        expect("%}");
      }
    }
    if (ends.size() > 0) refuse_for_lack_of(fmt::format("'{}'", *std::prev(ends.end())));
    return body;
  }

  // The end of a tag, and the statements after it.
  Node body(Words ends) {
    take(":");
    expect("%}");
    return block(ends);
  }

  // A body that has a scope of its own, and that no `break` may leave.
  Node closed_body(std::string_view end) {
    const bool was_in_loop = std::exchange(is_in_loop_, false);
    ++scopes_;
    Node statements = body({end});
    --scopes_;
    is_in_loop_ = was_in_loop;
    next();
    return statements;
  }

  Node statement() {
    const std::string& tag = name();
    if (tag == "if") return if_statement();
    if (tag == "for") return for_statement();
    if (tag == "set") return set_statement();
    if (tag == "macro") return macro_statement();
    // transformers marks assistant turns with this tag, which otherwise prints its body.
    if (tag == "generation") return node(kCapture, "", closed_body("endgeneration"));
    if (tag == "break" || tag == "continue") {
      if (!is_in_loop_) refuse(fmt::format("'{}' is outside a loop", tag));
      return node(tag == "break" ? kBreak : kContinue);
    }
    const bool closes = tag.starts_with("end") || tag == "else" || tag == "elif";
    refuse(fmt::format("the tag '{}' is {}", tag, closes ? "unexpected" : "not implemented"));
  }

  Node if_statement() {
    Node statement = node(kIf);
    for (std::string tag = "elif"; tag != "endif"; tag = next()) {
      adopt(statement, tag == "else" ? constant(true) : tuple(&Parser::disjunction));
      adopt(statement, tag == "else" ? body({"endif"}) : body({"elif", "else", "endif"}));
    }
    return statement;
  }

  Node for_statement() {
    Node loop = node(kFor, "", tuple(&Parser::target));
    expect("in");
    adopt(loop, tuple(&Parser::disjunction));
    adopt(loop, take("if") ? expression() : constant(true));
    if (sees({"recursive"})) refuse("recursive loops are not implemented");
    ++scopes_;
    const bool was_in_loop = std::exchange(is_in_loop_, true);
    adopt(loop, body({"else", "endfor"}));
    is_in_loop_ = was_in_loop;
    --scopes_;
    adopt(loop, next() == "else" ? closed_body("endfor") : node(kBlock));
    return loop;
  }

  Node set_statement() {
    const bool is_attribute = sees({"."}, 1);
    Node assigned = is_attribute ? attribute(target()) : tuple(&Parser::target);
    if (take("=")) return node(kSet, "", std::move(assigned), tuple());
    if (sees({"|"})) refuse("a filter on a 'set' block is not implemented");
    return node(kSet, "", std::move(assigned), node(kCapture, "", closed_body("endset")));
  }

  Node macro_statement() {
    if (scopes_ > 0) refuse("a macro within a loop or a macro is not implemented");
    Node macro = node(kMacro, name());
    std::vector<Node> parameters;
    expect("(");
    separated(")", [&] {
      const std::string& parameter = name();
      parameters.push_back(
          node(kKeyword, parameter, take("=") ? expression() : constant(undefined(parameter))));
    });
    adopt(macro, closed_body("endmacro"));
    for (Node& parameter : parameters) adopt(macro, std::move(parameter));
    return macro;
  }

  Node target() {
    const Level level(depth_, kLevelCost);
    if (!take("(")) return node(kVariable, name());
    Node targets = tuple(&Parser::target);
    expect(")");
    return targets;
  }

  // Items with commas between them, and the bracket that closes them.
  template <class Read>
  void separated(std::string_view close, const Read& read) {
    while (!take(close)) {
      read();
      if (!sees({close})) expect(",");
    }
  }

  // One item, or a tuple of several with commas between them.
  Node tuple(Node (Parser::*item)() = &Parser::expression) {
    Node first = (this->*item)();
    if (!sees({","})) return first;
    Node items = node(kTuple, "", std::move(first));
    while (take(",") && !sees({")", "}}", "%}", "in"})) adopt(items, (this->*item)());
    return items;
  }

  Node expression() {
    const Level level(depth_, kLevelCost);
    Node value = disjunction();
    while (take("if")) {
      value = node(kConditional, "", std::move(value), disjunction());
      adopt(value, take("else") ? expression() : constant({}));
    }
    return value;
  }

  // Operands with any of these operators between them, grouped from the left.
  Node chain(Node::Kind kind, Words operators, Node (Parser::*operand)()) {
    Node left = (this->*operand)();
    while (sees(operators)) {
      left = node(kind, next(), std::move(left));
      adopt(left, (this->*operand)());
    }
    return left;
  }

  Node disjunction() { return chain(kOr, {"or"}, &Parser::conjunction); }
  Node conjunction() { return chain(kAnd, {"and"}, &Parser::negation); }

  Node negation() {
    const Level level(depth_);
    return take("not") ? node(kNot, "", negation()) : comparison();
  }

  Node comparison() {
    const auto sees_operator = [&] {
      return sees({"==", "!=", "<", "<=", ">", ">=", "in"}) || (sees({"not"}) && sees({"in"}, 1));
    };
    Node first = sum();
    if (!sees_operator()) return first;
    Node links = node(kComparison, "", std::move(first));
    while (sees_operator()) {
      const std::string symbol = take("not") ? "not " + next() : next();
      adopt(links, node(kKeyword, symbol, sum()));
    }
    return links;
  }

  Node sum() { return chain(kArithmetic, {"+", "-"}, &Parser::concatenation); }
  Node concatenation() { return chain(kArithmetic, {"~"}, &Parser::product); }
  Node product() { return chain(kArithmetic, {"*", "/", "//", "%"}, &Parser::power); }
  Node power() { return chain(kArithmetic, {"**"}, &Parser::filtered); }

  Node filtered() {
    for (Node value = signed_value();;) {
      if (take("|")) {
        value = node(kFilter, name(), std::move(value));
        if (take("(")) read_arguments(value);
      } else if (take("is")) {
        value = test(std::move(value));
      } else {
        return value;
      }
    }
  }

  Node test(Node value) {
    const bool is_negated = take("not");
    Node tested = node(kTest, name(), std::move(value));
    const bool has_bare_argument =
        peek().kind == Token::Kind::kSymbol ? sees({"[", "{"}) : !sees({"and", "or", "else"});
    if (take("(")) {
      read_arguments(tested);
    } else if (has_bare_argument) {
      adopt(tested, with_postfixes());
    }
    return is_negated ? node(kNot, "", std::move(tested)) : tested;
  }

  Node signed_value() {
    const Level level(depth_);
    if (!sees({"-", "+"})) return with_postfixes();
    const std::string& sign = next();
    return node(kSign, sign, signed_value());
  }

  Node with_postfixes() {
    for (Node value = primary();;) {
      if (sees({"."})) {
        value = attribute(std::move(value));
      } else if (take("[")) {
        value = subscript(std::move(value));
      } else if (take("(")) {
        value = node(kCall, "", std::move(value));
        read_arguments(value);
      } else {
        return value;
      }
    }
  }

  Node attribute(Node owner) {
    expect(".");
    if (peek().kind == Token::Kind::kInteger) return node(kItem, "", std::move(owner), primary());
    Node access = node(kAttribute, "", std::move(owner));
    access.constant = text_of(name());
    return access;
  }

  Node subscript(Node owner) {
    const auto bound = [&] { return sees({":", "]"}) ? constant(None{}) : expression(); };
    Node access = node(kItem, "", std::move(owner), sees({":"}) ? bound() : expression());
    if (take(":")) {
      access.kind = kSlice;
      adopt(access, bound());
      adopt(access, take(":") ? bound() : constant(None{}));
    }
    expect("]");
    return access;
  }

  void read_arguments(Node& call) {
    separated(")", [&] { adopt(call, argument()); });
  }

  Node argument() {
    if (sees({"*"})) refuse("unpacking positional arguments is not implemented");
    if (take("**")) return node(kKeyword, "**", expression());
    if (!sees({"="}, 1)) return expression();
    const std::string& keyword = name();
    expect("=");
    return node(kKeyword, keyword, expression());
  }

  template <class Number>
  Node number() {
    const std::string& text = next();
    Number value{};
    if (std::from_chars(text.data(), text.data() + text.size(), value).ec != std::errc()) {
      refuse("a number is too large");
    }
    return constant(value);
  }

  Node primary() {
    if (peek().kind == Token::Kind::kInteger) return number<int64_t>();
    if (peek().kind == Token::Kind::kFloat) return number<double>();
    if (peek().kind == Token::Kind::kString) {
      Text text;
      while (peek().kind == Token::Kind::kString) append(text, next());
      return constant(std::move(text));
    }
    if (take("true") || take("True")) return constant(true);
    if (take("false") || take("False")) return constant(false);
    if (take("none") || take("None")) return constant(None{});
    if (sees({"caller", "varargs", "kwargs", "self", "cycler", "joiner", "lipsum"})) {
      refuse(fmt::format("'{}' is not implemented", peek().text));
    }
    if (peek().kind == Token::Kind::kName) return node(kVariable, next());
    return bracketed();
  }

  Node bracketed() {
    Node items = node(kTuple);
    if (take("(")) {
      if (!sees({")"})) items = tuple();
      expect(")");
    } else if (take("[")) {
      items.kind = kList;
      separated("]", [&] { adopt(items, expression()); });
    } else if (take("{")) {
      items.kind = kDict;
      separated("}", [&] {
        adopt(items, expression());
        expect(":");
        adopt(items, expression());
      });
    } else {
      refuse_for_lack_of("an expression");
    }
    return items;
  }

  std::vector<Token> tokens_;
  size_t at_ = 0;
  int depth_ = 0;
  int scopes_ = 0;
  bool is_in_loop_ = false;
};

}  // namespace

Node parse(std::string_view source) {
  if (source.size() > kMaxSourceBytes) fail("it is longer than the limit of 1 MiB");
  Node root = Parser(source).run();
  declare_locals(root);
  return root;
}

}  // namespace jinja
