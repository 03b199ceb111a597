#include "tools/download/cache.hpp"

#include <openssl/evp.h>
#include <unistd.h>

#include <array>

#include "host/support/error.hpp"
#include "host/support/text.hpp"

namespace download {
namespace {

using trainhost::File;

std::string sha256_of(const fs::path& path) {
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  EVP_DigestInit(context.get(), EVP_sha256());
  const File file = File::open(path);
  std::vector<char> block(size_t{1} << 20U);
  for (uint64_t offset = 0, size = file.size(); offset < size; offset += block.size()) {
    block.resize(std::min<uint64_t>(block.size(), size - offset));
    file.read(offset, block.data(), block.size());
    EVP_DigestUpdate(context.get(), block.data(), block.size());
  }
  std::array<unsigned char, 32> digest{};
  EVP_DigestFinal(context.get(), digest.data(), nullptr);
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

bool is_intact(const File& file, const FileInfo& info) {
  constexpr size_t kSha256Digits = 64;
  return file.size() == info.size.value_or(file.size()) &&
         (info.etag.size() != kSha256Digits || sha256_of(file.path()) == info.etag);
}

// Creates the folder if need be. Returns false if files cannot be made in it.
bool make_writable_folder(const fs::path& folder) {
  fs::path existing = folder;
  while (!fs::exists(existing)) existing = existing.parent_path();
  if (access(existing.c_str(), W_OK) != 0) return false;
  fs::create_directories(folder);
  return true;
}

}  // namespace

Cache::Cache(const Settings& settings, const std::string& model)
    : folder_(settings.cache /
              fmt::format("models--{}", fmt::join(trainhost::split(model, '/'), "--"))),
      uses_symlinks_(settings.uses_symlinks) {}

std::string Cache::commit_of(const std::string& revision) const {
  const fs::path reference = folder_ / "refs" / revision;
  if (!fs::is_regular_file(reference)) return fs::exists(snapshot(revision)) ? revision : "";
  std::string commit = trainhost::read_file(reference);
  commit.resize(std::min(commit.size(), commit.find_first_of(" \r\n")));
  return is_safe_name(commit) ? commit : "";
}

void Cache::set_commit(const std::string& revision, const std::string& commit) const {
  if (revision == commit || commit_of(revision) == commit) return;
  const fs::path reference = folder_ / "refs" / revision;
  if (!make_writable_folder(reference.parent_path()) || !make_writable_folder(locks())) return;
  const File held = lock("refs");
  trainhost::write_atomically(reference, commit);
}

bool Cache::is_known_absent(const std::string& commit, const std::string& file) const {
  return fs::exists(folder_ / ".no_exist" / commit / file);
}

void Cache::record_absence(const FileInfo& info) const {
  const fs::path folder = folder_ / ".no_exist" / info.commit;
  if (make_writable_folder(folder)) File::for_appending(folder / info.name);
}

void Cache::add(const FileInfo& info, const std::function<void(const File&)>& download) const {
  const fs::path blob = folder_ / "blobs" / info.etag;
  const fs::path name = snapshot(info.commit) / info.name;
  for (const fs::path& folder : {locks(), blob.parent_path(), name.parent_path()}) {
    if (make_writable_folder(folder)) continue;
    throw Unavailable(fmt::format(
        "{} cannot be downloaded, since {} is read-only. Set HF_HUB_CACHE to a folder of your own",
        info.name, folder));
  }
  const File held = lock(info.etag);
  if (fs::exists(name)) return;
  if (!fs::exists(blob)) {
    const File file = File::for_appending(blob.string() + ".incomplete");
    download(file);
    if (!is_intact(file, info)) {
      fs::remove(file.path());
      trainhost::refuse("{} arrived damaged, and was removed. Try again.", info.name);
    }
    file.sync();
    fs::rename(file.path(), blob);
  }
  link(blob, name);
}

// Where there are no symbolic links, the snapshot gets a copy.
void Cache::link(const fs::path& blob, const fs::path& name) const {
  if (fs::exists(name)) return;
  fs::remove(name);  // It may dangle.
  if (uses_symlinks_) {
    std::error_code error;
    fs::create_symlink(blob.lexically_relative(name.parent_path()), name, error);
    if (!error) return;
  }
  const fs::path copy = blob.string() + ".incomplete";
  fs::copy_file(blob, copy, fs::copy_options::overwrite_existing);
  File::open(copy).sync();
  fs::rename(copy, name);
}

File Cache::lock(const std::string& name) const {
  File file = File::for_locking(locks() / (name + ".lock"));
  std::error_code ignored;  // Only its owner can open it to the others who share the cache.
  fs::permissions(file.path(), fs::perms::group_write, fs::perm_options::add, ignored);
  if (file.try_lock()) return file;
  fmt::print(stderr, "waiting for another download, which holds {}\n", file.path());
  file.lock();
  return file;
}

}  // namespace download
