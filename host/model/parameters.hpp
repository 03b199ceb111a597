#pragma once

#include <deque>
#include <map>

#include "host/model/bucket.hpp"

namespace trainhost {

// Each element is a function of the seed, the parameter's name and the element's index.
void initialize(const th::Parameter& declared, const Shard& shard, uint64_t seed);

// The parameters of a model and its tasks, and where on the mesh they lie.
class Parameters {
 public:
  // The parameters that one plugin declared, in its order, tied ones included.
  class Group {
   public:
    // A task's names start with `prefix`; the model has none.
    Group(Parameters& all, std::string prefix) : all_(all), prefix_(std::move(prefix)) {}

    th_parameter_sink sink() { return {this, th::callback<&Group::add>}; }
    std::vector<th_tensor*> handles() const;

   private:
    void add(const th_parameter* declared);

    Parameters& all_;
    std::string prefix_;
    std::vector<const Parameter*> members_;
  };

  explicit Parameters(const Mesh& mesh) : mesh_(mesh) {}

  const Mesh& mesh() const { return mesh_; }
  const std::deque<Parameter>& all() const { return all_; }
  int64_t count(bool only_trainable = false) const;
  // Null if there is none.
  Parameter* find(const std::string& name);
  // Those whose name matches a glob. "encoder" stands for all that is under it.
  std::vector<Parameter*> matching(const std::string& glob);

  // Once all are declared: divides the model's blocks among the stages, and the parameters into
  // buckets of about this size.
  void lay_out(int32_t block_count, int64_t bucket_bytes);
  // The blocks of this rank's stage.
  Range own_blocks() const;
  std::deque<Bucket>& buckets() { return buckets_; }
  const std::deque<Bucket>& buckets() const { return buckets_; }
  // The buckets that one of those blocks uses.
  const std::vector<Bucket*>& used_by(int64_t block) const { return used_by_.at(block); }

  // The values are zero until they are initialised or read, and then synced.
  void allocate();
  // Call it after the master weights have changed.
  void sync_weights(bool only_trainable = false) const;
  // In its place, after an optimizer has also written each Bucket::copy_of.
  void all_gather_updated_weights() const;
  void after_each_sync(std::function<void()> notify) { notify_ = std::move(notify); }

  // The master weights, as one buffer for each bucket.
  std::vector<th::Tensor> masters() const;
  // The parameters in order, as shards of those buffers or of ones like them.
  Shards shards_in(const std::vector<th::Tensor>& buffers) const;
  Shards shards() const { return shards_in(masters()); }

 private:
  void divide_blocks(int32_t block_count);
  Bucket::Kind kind_of(const Parameter& parameter) const;

  const Mesh& mesh_;
  std::deque<Parameter> all_;
  std::map<std::string, Parameter*> by_name_;
  // Each stage's first block, then the number of blocks.
  std::vector<int32_t> stage_bounds_;
  std::deque<Bucket> buckets_;
  std::vector<std::vector<Bucket*>> used_by_;
  std::function<void()> notify_ = [] {};
};

}  // namespace trainhost
