#include <unistd.h>

#include "archive/archive_reader.hpp"
#include "base/quoting.hpp"
#include "cli/common_options.hpp"
#include "cli/filter_options.hpp"
#include "copy/store_source.hpp"
#include "failure_list.hpp"
#include "pack/pack.hpp"
#include "spool/merge.hpp"

namespace sf {
namespace {

class PackTool {
 public:
  Command describe(Console& console) {
    console_ = &console;
    Command command{.name = "sfpack",
                    .summary = "Make a store, or add to it what is new or changed.",
                    .usage =
                        "BUNDLE [OPTION]... PATH...\nBUNDLE [OPTION]... -T FILE\nBUNDLE [OPTION]... "
                        "--archive FILE\nBUNDLE [OPTION]... --from STORE [PATH]...\nBUNDLE --pending",
                    .examples =
                        "sfpack photos.sf photos/\n"
                        "sfpack photos.sf -C /srv/photos . --delete --tag v2\n"
                        "find . -name '*.jpg' -print0 | sfpack photos.sf -0 -T -\n"
                        "sfpack photos.sf --archive photos.tar.gz\n"
                        "sfpack logs.sf inbox/ --remove-source --min-age 5m --failed failed.txt",
                    .operands = Completes::file,
                    .run = [this](std::vector<std::string> operands) { run(std::move(operands)); }};
    add_source_options(command);
    add_change_options(command);
    add_content_options(command);
    command.flag("-n,--dry-run", "print what would change, and change nothing", dry_run_);
    command.flag("-v,--verbose", "print a summary", verbose_);
    add_report_options(command, console);
    common_.add_writer(command, console);
    command.seldom =
        "--charset --at --shared --data --pending --exclude-from --one-file-system --checksum --failed "
        "--force --no-create "
        "--level --aggregate-size --small-file-limit --no-dedup --memory --sample --champions --min-hits "
        "--wait --quiet --json";
    return command;
  }

 private:
  void add_source_options(Command& command) {
    command.text("-C,--directory", "DIR", "take relative paths from DIR", request_.directory);
    common_.add_list(command, *console_);
    command.option({"--archive", "FILE",
                    "pack the members of a tar, zip or other archive; - is standard input",
                    [this](const std::string& path) { archives_.push_back(path); }, Completes::file, true});
    command.text("--charset", "NAME", "convert the names in archives from this character set", charset_,
                 Completes::nothing);
    command.option({"--from", "STORE", "pack from another store, in which the paths then lie",
                    [this](const std::string& store) { other_stores_.push_back(store); }, Completes::file,
                    true});
    common_.add_version(command, "with --from, take this version");
    command.flag("--pending", "merge what a writable mount left in its spool", pending_);
    command.option({"--prefix", "PATH", "store everything beneath PATH",
                    [this](const std::string& path) { request_.prefix = EntryPath::parse(path); },
                    Completes::entry});
    add_exclude_options(command, request_.excluded);
    command.flag("-L,--dereference", "pack what symlinks lead to", request_.follows_symlinks);
    command.flag("--one-file-system", "do not enter other file systems", request_.one_file_system);
    command.option({"--min-age", "DURATION", "leave out files that changed more recently",
                    [this](const std::string& text) { request_.min_age_seconds = parse_duration(text); }});
  }

  void add_change_options(Command& command) {
    const auto choose = [this](const std::string& name) {
      existing_ = name == "skip"     ? Existing::skip
                  : name == "fail"   ? Existing::fail
                  : name == "rename" ? Existing::rename
                                     : Existing::replace;
    };
    command.option({"--existing", "replace|skip|fail|rename", "what to do with a name that the store has",
                    choose, Completes::choice});
    command.flag("--checksum", "compare content even where size and times agree", request_.compare_content);
    command.flag("--delete", "also remove what is gone from beneath the operands", request_.delete_missing);
    command.flag("--remove-source", "unlink each file once it is committed", request_.remove_source);
    command.text("--failed", "FILE", "list the paths that were not packed in FILE", failed_file_);
    command.text("--tag", "TAG", "name the result", request_.tag, Completes::version);
    command.flag("--force", "let --tag move a tag, and --delete pass its guards", request_.force);
    common_.add_sharing(command);
    command.flag("--no-create", "fail if there is no store yet", no_create_);
  }

  void add_content_options(Command& command) {
    ContentOptions& content = request_.content;
    command.option(
        {"--level", "N", "zstd level from 1 to 19, or 0 for none (1)", [&](const std::string& text) {
           content.level = static_cast<int>(parse_count(text, 0, highest_level));
         }});
    command.option(
        {"--aggregate-size", "SIZE", "close aggregates at this size (64M)", [&](const std::string& text) {
           content.aggregate_size = parse_size(text, KiB, largest_aggregate_size);
         }});
    command.option(
        {"--small-file-limit", "SIZE", "cut up files of this size and more (1M)",
         [&](const std::string& text) { content.small_file_limit = parse_size(text, 1, max_chunk_size); }});
    command.flag("--no-dedup", "do not look for duplicates", no_dedup_);
    add_index_options(command, content.index);
  }

  void run(std::vector<std::string> operands) {
    const StoreAddress& address = common_.take_bundle(operands);
    const bool has_sources =
        !operands.empty() || !common_.list_file.empty() || !archives_.empty() || !other_stores_.empty();
    if (!has_sources && !pending_) throw UsageError{"nothing to pack: give paths, -T, --archive or --from"};
    allow_only_one({{"--pending", pending_},
                    {"other sources, --tag or --dry-run",
                     pending_ && (has_sources || dry_run_ || !request_.tag.empty())}});
    if (std::ranges::count(archives_, "-") + static_cast<int>(common_.list_file == "-") > 1)
      throw UsageError{"standard input can be read only once"};
    allow_only_one({{"--from", !other_stores_.empty()},
                    {"-C, --archive or --min-age",
                     !request_.directory.empty() || !archives_.empty() || request_.min_age_seconds}});
    if (other_stores_.empty() && !common_.version.empty()) throw UsageError{"--at needs --from"};
    request_.operands = std::move(operands);
    request_.existing = existing_.value_or(request_.remove_source ? Existing::fail : Existing::replace);
    request_.content.dedup = !no_dedup_;
    request_.threads = common_.threads;
    if (pending_) {
      Store store{address};
      return merge_abandoned_spools(store, request_.content, *console_);
    }
    SpillBuffer listed;
    if (!common_.list_file.empty()) request_.listed = &listed;
    for (const std::string& path : archives_) request_.archives.push_back(archive_source(path, charset_));
    if (!other_stores_.empty()) take_from_stores();
    check_request(request_);
    common_.read_list(*console_, listed);
    if (dry_run_) request_.dry_run = std::bind_front(&Console::action, console_);
    const std::unique_ptr<Store> store = open_store(address);
    common_.check_sharing(*store, *console_);
    list_failures(*store);
    for (const int descriptor : {STDOUT_FILENO, STDERR_FILENO})
      request_.outputs.push_back(FileIdentity::of(File::duplicate(descriptor, "output").status()));
    const PackReport report = pack(*store, request_, *console_);
    if (failures_) failures_->finish();
    print(report);
  }

  void take_from_stores() {
    refuse_empty_paths(request_.operands);
    const StoreSelection selection{common_.version, std::exchange(request_.operands, {}),
                                   std::exchange(request_.listed, nullptr), common_.threads};
    std::vector<StoreAddress> addresses;
    addresses.reserve(other_stores_.size());
    for (const std::string& other : other_stores_)
      addresses.push_back({.bundle = other, .patience = common_.address.patience});
    request_.archives = store_sources(addresses, selection);
  }

  std::unique_ptr<Store> open_store(const StoreAddress& address) const {
    if (no_create_) return std::make_unique<Store>(address);
    return dry_run_ ? Store::preview(address) : std::make_unique<Store>(address, Store::IfAbsent::create);
  }

  void list_failures(Store& store) {
    if (failed_file_.empty()) return;
    if (store.owns(failed_file_)) throw UsageError{"--failed: ", failed_file_, " belongs to the store"};
    // It may be the list that is being retried, and a dry run meets fewer failures.
    if (!dry_run_) {
      failures_.emplace(failed_file_, request_.directory, console_->nul_separated);
      console_->on_skip = [this](std::string_view path) { failures_->add(path); };
    }
    if (const auto status = status_if_exists(failed_file_))
      request_.outputs.push_back(FileIdentity::of(*status));
  }

  void print(const PackReport& report) {
    if (console_->json) {
      console_->object([&](JsonWriter& json) {
        json.number("txn", report.txn)
            .number("added", report.added)
            .number("updated", report.updated)
            .number("unchanged", report.unchanged);
        json.number("deleted", report.deleted)
            .number("failed", report.failed)
            .number("bytes_read", report.content.bytes_read);
        add_index_report(json.number("duplicate_bytes", report.content.duplicate_bytes),
                         report.content.index);
      });
    } else if (verbose_) {
      console_->out().print(report.added, " added, ", report.updated, " updated, ", report.unchanged,
                            " unchanged, ", report.deleted, " deleted, ", report.failed, " failed\nread ",
                            human_size(report.content.bytes_read), ", of which ",
                            human_size(report.content.duplicate_bytes), " duplicate\n",
                            describe_index(report.content.index), '\n');
    }
  }

  Console* console_ = nullptr;
  CommonOptions common_;
  PackRequest request_;
  std::vector<std::string> archives_;
  std::vector<std::string> other_stores_;
  std::string charset_;
  std::string failed_file_;
  std::optional<FailureList> failures_;
  std::optional<Existing> existing_;
  bool pending_ = false;
  bool no_create_ = false;
  bool no_dedup_ = false;
  bool dry_run_ = false;
  bool verbose_ = false;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::PackTool>("sfpack", argc, argv);
}
