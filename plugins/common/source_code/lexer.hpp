// Just enough of a lexer to tell names from comments and literals, and to follow brackets.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace source_code {

inline constexpr size_t kNotFound = std::string_view::npos;

// kOther is any language that is roughly like C.
enum class Syntax { kPython, kCpp, kJava, kOther };

// Goes by the language's name up to its first underscore, so CodeGen's "java_sa" is Java.
Syntax syntax_of(std::string_view language);

struct Token {
  enum Kind { kName, kNumber, kLiteral, kSymbol };

  Kind kind = kSymbol;
  std::string_view text{};
  size_t offset = 0;
  // The number of brackets that are open around the token. A bracket itself counts as outside.
  int depth = 0;
  bool starts_line = false;
  bool in_directive = false;

  size_t end() const { return offset + text.size(); }
  bool operator==(std::string_view other) const { return text == other; }
  bool is_any_of(std::initializer_list<std::string_view> texts) const;
};

// The tokens of some code, without its comments. It borrows the code.
class Tokens {
 public:
  Tokens(std::string_view code, Syntax syntax);

  std::string_view code() const { return code_; }
  Syntax syntax() const { return syntax_; }
  int size() const { return static_cast<int>(tokens_.size()); }
  auto begin() const { return tokens_.begin(); }
  auto end() const { return tokens_.end(); }
  // Returns an empty symbol if the index is out of range.
  const Token& operator[](int index) const;

  bool mentions(std::string_view name) const;
  // The bracket that closes the one at `index`, or `size()`.
  int closer_of(int index) const;
  // The white space between the start of a token's line and the first thing on it.
  std::string_view indent_of(int index) const;

  // The bracket depth at the end of the code, and the lowest depth anywhere in it.
  int final_depth() const { return depth_; }
  int lowest_depth() const { return lowest_depth_; }
  // Whether a comment or a literal is left open.
  bool is_unfinished() const { return is_unfinished_; }

 private:
  size_t skip_past(size_t from, std::string_view closer);
  size_t end_of_literal(size_t quote, bool is_raw);
  Token token_at(size_t start);

  std::string_view code_;
  Syntax syntax_;
  std::vector<Token> tokens_;
  int depth_ = 0;
  int lowest_depth_ = 0;
  bool is_unfinished_ = false;
};

// Where the line that holds `offset` starts.
size_t line_start(std::string_view text, size_t offset);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);
// Takes `indent` off every line that starts with it.
std::string dedent(std::string_view text, std::string_view indent);

}  // namespace source_code
