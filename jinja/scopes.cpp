#include "jinja/scopes.hpp"

#include <set>

namespace jinja {
namespace {

class ScopeAnalysis {
 public:
  explicit ScopeAnalysis(const ScopeAnalysis* outer) : outer_(outer) {}

  // `owner` is the loop, macro or capture whose child `body` is.
  void run(Node& owner, Node& body) {
    if (owner.kind == kFor) visit(owner.children[0], false);
    for (const Node& parameter : owner.children) {
      if (owner.kind == kMacro) used_.insert(parameter.name);
    }
    visit(body, false);
    for (const auto& [inner_owner, inner_body] : inner_) {
      ScopeAnalysis(this).run(*inner_owner, *inner_body);
    }
    body.children.insert(body.children.begin(), declarations_.begin(), declarations_.end());
  }

 private:
  using enum Node::Kind;

  bool knows(const std::string& name) const {
    return used_.contains(name) || (outer_ != nullptr && outer_->knows(name));
  }

  void assign(Node& target, bool is_conditional) {
    if (target.kind == kTuple) {
      for (Node& item : target.children) assign(item, is_conditional);
      return;
    }
    if (target.kind == kVariable && !is_conditional && !knows(target.name)) {
      const Node value{.kind = kConstant, .line = target.line, .constant = undefined(target.name)};
      declarations_.push_back({.kind = kSet, .line = target.line, .children = {target, value}});
    }
    visit(target, is_conditional);
  }

  void visit(Node& node, bool is_conditional) {
    std::vector<Node>& children = node.children;
    if (node.kind == kVariable) {
      used_.insert(node.name);
    } else if (node.kind == kSet) {
      visit(children[1], is_conditional);
      assign(children[0], is_conditional);
    } else if (node.kind == kFor) {
      visit(children[1], is_conditional);
      inner_.insert(inner_.end(), {{&node, &children[3]}, {&node, &children[4]}});
    } else if (node.kind == kMacro || node.kind == kCapture) {
      inner_.emplace_back(&node, children.data());
    } else {
      for (Node& child : children) visit(child, is_conditional || node.kind == kIf);
    }
  }

  const ScopeAnalysis* outer_;
  std::set<std::string> used_;
  std::vector<std::pair<Node*, Node*>> inner_;
  std::vector<Node> declarations_;
};

}  // namespace

void declare_locals(Node& root) { ScopeAnalysis(nullptr).run(root, root); }

}  // namespace jinja
