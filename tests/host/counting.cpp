// An optimizer with state outside its slots: the number of calls.
#include <trainhost/optimizer.hpp>

namespace {

class Counting {
 public:
  void step(const th::Update& /*update*/) { ++calls_; }
  std::string save() const { return std::to_string(calls_); }
  void load(std::string_view state) { calls_ = std::stoi(std::string(state)); }

 private:
  int calls_ = 0;
};

}  // namespace

TH_EXPORT(th::optimizer<Counting>({.name = "counting", .summary = "Counts its steps"}))
