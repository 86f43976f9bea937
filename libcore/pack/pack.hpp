#pragma once

#include "base/entry_path.hpp"
#include "base/glob.hpp"
#include "pack/chunk_placer.hpp"
#include "pack/source_reader.hpp"

namespace sf {

/// Takes the members of an archive.
class MemberSink {
 public:
  virtual ~MemberSink() = default;
  /// `entry.path` and `link_to` are as the archive has them. `read` is called if the data is wanted.
  using Read = std::function<void(ContentSink&, const Entry&)>;
  virtual void add(Entry entry, const std::string& link_to, const Read& read) = 0;
  /// `read` throws this to have one member left out and reported.
  struct Unreadable : std::exception {
    explicit Unreadable(std::exception_ptr thrown) { cause = std::move(thrown); }
    std::exception_ptr cause;
  };
  /// Whether a member of this name is to be packed. One that cannot be is reported.
  virtual bool wants(const std::string& name) = 0;
  virtual void fail(std::string_view name, const std::exception_ptr& error) = 0;
  void skip(std::string_view name, std::string_view cause) {
    fail(name, std::make_exception_ptr(PathError{cause}));
  }
  virtual void note(std::string_view message) = 0;
  /// Only the archive's end can verify its members, so none may be committed before.
  virtual void hold_until_end() = 0;
};

struct ArchiveSource {
  std::function<void(MemberSink&)> read;
  bool can_read_again = false;
};

enum class Existing : uint8_t { replace, skip, fail, rename };

struct PackRequest {
  /// Where relative sources are; empty for the working directory.
  std::string directory;
  std::vector<std::string> operands;
  /// Records that each name one source, which is not descended into.
  const SpillBuffer* listed = nullptr;
  std::vector<ArchiveSource> archives;

  EntryPath prefix;
  GlobSet excluded;
  bool follows_symlinks = false;
  bool one_file_system = false;
  Existing existing = Existing::replace;
  bool compare_content = false;
  bool delete_missing = false;
  bool remove_source = false;
  std::optional<double> min_age_seconds;
  /// The files that this run's messages go to. They do not show that a source is there.
  std::vector<FileIdentity> outputs;
  std::string tag;

  bool force = false;

  ContentOptions content;
  unsigned threads = 0;
  /// A commit holds at most this many names.
  uint64_t names_per_commit = usual_names_per_commit;
  /// If set, called as the last step before each commit, which it can stop by throwing.
  std::function<void()> before_commit;
  /// If set, nothing is changed, and this is told "add", "update" or "delete" for each name.
  std::function<void(std::string_view action, std::string_view path)> dry_run;
};

struct PackReport {
  uint64_t added = 0;
  uint64_t updated = 0;
  uint64_t unchanged = 0;
  uint64_t deleted = 0;
  uint64_t failed = 0;
  ContentReport content;
  TxnId txn;  ///< the version that holds the result
};

/// Throws UsageError if the request contradicts itself.
void check_request(const PackRequest& request);
PackReport pack(Store& store, const PackRequest& request, Observer& observer);

}  // namespace sf
