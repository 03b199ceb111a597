// A template's syntax tree.
#pragma once

#include "jinja/value.hpp"

namespace jinja {

struct Node {
  // Each comment lists the kind's children.
  enum class Kind {
    kConstant,
    kVariable,
    kList,         // items
    kTuple,        // items
    kDict,         // key, value, key, value, ...
    kAttribute,    // owner; `constant` is the attribute's name
    kItem,         // owner, key
    kSlice,        // owner, start, stop, step
    kCall,         // function, arguments
    kFilter,       // value, arguments
    kTest,         // value, arguments
    kKeyword,      // value: a named argument, a default, or a link in a chain of comparisons
    kArithmetic,   // left, right
    kSign,         // operand
    kComparison,   // first, keywords
    kNot,          // operand
    kAnd,          // left, right
    kOr,           // left, right
    kConditional,  // then, condition, otherwise
    kCapture,      // body, whose output is its value

    kBlock,  // statements; an expression among them is printed
    kIf,     // condition, body, condition, body, ...
    kFor,    // target, items, filter, body, body if there are no items
    kSet,    // target, value
    kMacro,  // body, parameters
    kBreak,
    kContinue
  };

  Kind kind;
  int line;
  // Of a variable, filter, test, keyword, operator or macro.
  std::string name{};
  Value constant{};
  std::vector<Node> children{};
  // The longest path down to a leaf.
  int height = 0;
};

// Gives a kBlock.
Node parse(std::string_view source);

}  // namespace jinja
