#include <poll.h>
#include <unistd.h>

#include "base/entry_path.hpp"
#include "cli/common_options.hpp"
#include "edit/edit.hpp"
#include "mirror/mirror.hpp"
#include "stream/stream.hpp"

namespace sf {
namespace {

/// Waits a moment. A follower that writes to standard output ends when its reader does.
Pause pause_for(const Store& store, bool watches_output) {
  const int milliseconds = store.is_remote() ? 500 : 100;
  return [=] {
    pollfd output{watches_output ? STDOUT_FILENO : -1, 0, 0};
    if (::poll(&output, 1, milliseconds) > 0) throw IoError{"write", "standard output", EPIPE};
    return true;
  };
}

class StreamTool {
 public:
  std::vector<Command> describe(Console& console) {
    console_ = &console;
    return {describe_tag(),   describe_rollback(), describe_export(), describe_pull(),  describe_scan(),
            describe_merge(), describe_import(),   describe_apply(),  describe_mirror()};
  }

 private:
  using Operands = std::vector<std::string>;

  static File input_of(const Operands& operands) {
    return File::open_input(operands.empty() ? "-" : operands[0]);
  }
  void add_paths(Command& command) { command.flag("--paths", "give each record its full path", with_paths_); }
  void add_follow(Command& command) {
    command.flag("-f,--follow", "go on with each new transaction", follow_);
  }

  Command describe_tag() {
    Command command{.name = "sfstream tag",
                    .summary = "Name a version, and keep it.",
                    .usage = "BUNDLE TAG [OPTION]...",
                    .examples = "sfstream tag photos.sf v1\nsfstream tag photos.sf v1 --delete",
                    .fewest_operands = 2,
                    .most_operands = 2,
                    .operands = Completes::version};
    common_.add_version(command, "name this version, not the newest");
    command.flag("-d,--delete", "remove the tag", delete_);
    command.flag("--force", "move a tag that exists", force_);
    common_.add_writer(command, *console_);
    command.run = [this](Operands operands) {
      allow_only_one({{"--delete", delete_}, {"--at", !common_.version.empty()}});
      Store store{common_.take_bundle(operands)};
      if (delete_) return delete_tag(store, operands[0]);
      create_tag(store, operands[0], common_.version, force_);
    };
    return command;
  }

  Command describe_rollback() {
    Command command{
        .name = "sfstream rollback",
        .summary = "Restore an earlier version, as a new transaction.",
        .usage = "BUNDLE VERSION [PATH]...",
        .examples = "sfstream rollback photos.sf v1\nsfstream rollback photos.sf 2h train/cats --dry-run",
        .fewest_operands = 2,
        .operands = Completes::version};
    command.flag("-n,--dry-run", "print what would change, and change nothing", previews_rollback_);
    add_nul_option(command, *console_);
    add_json_option(command, *console_);
    common_.add_writer(command, *console_);
    command.run = [this](Operands operands) {
      Store store{common_.take_bundle(operands)};
      if (operands[0].empty()) throw UsageError{"the version is empty"};
      refuse_empty_paths(operands);
      RollbackRequest request{operands[0], {operands.begin() + 1, operands.end()}};
      if (previews_rollback_) request.dry_run = std::bind_front(&Console::action, console_);
      roll_back(store, request);
    };
    return command;
  }

  void take_since(const std::string& text) {
    const std::optional<StreamPosition> position = StreamPosition::parse(text);
    export_.since = position ? position->seq : parse_count(text, 0, INT64_MAX);
    export_.since_history = position ? position->history : HistoryId{};
  }

  Command describe_export() {
    Command command{.name = "sfstream export",
                    .summary = "Print a store's changes as JSON Lines.",
                    .usage = "BUNDLE [OPTION]...",
                    .examples =
                        "sfstream export photos.sf --paths | jq -r .path\nsfstream export photos.sf --since "
                        "1200 --follow",
                    .most_operands = 1};
    command.option({"--since", "SEQ", "only the records after this number, or after a record's \"reaches\"",
                    [this](const std::string& text) { take_since(text); }});
    command.flag("--merged", "the tree as it is, not its history", export_.merged);
    add_follow(command);
    add_paths(command);
    common_.add_reader(command, *console_);
    command.run = [this](Operands operands) {
      allow_only_one({{"--since", export_.since.has_value()}, {"--merged", export_.merged}});
      allow_only_one({{"--follow", follow_}, {"--at", !common_.version.empty()}});
      Store store{common_.take_bundle(operands)};
      export_.version = common_.version;
      export_.with_paths = with_paths_;
      if (follow_) export_.follow = pause_for(store, true);
      export_stream(store, export_, console_->out());
    };
    return command;
  }

  Command describe_pull() {
    Command command{
        .name = "sfstream pull",
        .summary = "Make a bundle from a data location, or bring it up to date.",
        .usage = "BUNDLE [--data LOCATION] [--follow]",
        .examples = "sfstream pull reader.sf --data s3://datasets/photos\nsfstream pull reader.sf --follow",
        .most_operands = 1};
    add_follow(command);
    common_.add_sharing(command);
    common_.add_wait(command, *console_);
    common_.add_store(command);
    command.run = [this](Operands operands) {
      Store store{common_.take_bundle(operands), Store::IfAbsent::fetch};
      const Pause pause = pause_for(store, false);
      common_.check_sharing(store, *console_);
      store.pull_after_opening();
      if (store.adopt_location()) {
        console_->note(concat(store.path(), ": now records the data location ", store.data_location()));
      } else if (!store.uses_own_location()) {
        console_->note(concat(store.path(),
                              ": keeps its own data location, which is still there; sfcheck --rebuild with "
                              "--data records another"));
      }
      while (follow_ && pause()) store.pull_unless_gone();
    };
    return command;
  }

  Command describe_scan() {
    Command command{.name = "sfstream scan",
                    .summary = "Print a directory or a bucket as a stream.",
                    .usage = "LOCATION [--against STREAM]",
                    .examples =
                        "sfstream scan /mnt/nfs/projects > monday.jsonl\nsfstream scan /mnt/nfs/projects "
                        "--against monday.jsonl > changes.jsonl",
                    .most_operands = 1};
    command.text("--against", "STREAM", "only the changes since this earlier stream", against_);
    add_paths(command);
    common_.add_jobs(command);
    command.run = [this](const Operands& operands) {
      refuse_empty_paths(operands);
      console_->share_terminal_with_data();
      scan_to_stream(
          {operands[0], against_.empty() ? File{} : File::open_input(against_), with_paths_, common_.threads},
          console_->out(), *console_);
    };
    return command;
  }

  Command describe_merge() {
    Command command{.name = "sfstream merge",
                    .summary = "Shorten a stream to one record for each node that is left.",
                    .usage = "[STREAM]",
                    .examples = "sfstream merge < long.jsonl > short.jsonl",
                    .fewest_operands = 0,
                    .most_operands = 1};
    add_paths(command);
    common_.add_jobs(command);
    command.run = [this](const Operands& operands) {
      if (!merge_stream(input_of(operands), console_->out(), with_paths_, common_.threads))
        console_->note("the stream is empty, and so is its merge");
    };
    return command;
  }

  Command describe_import() {
    Command command{
        .name = "sfstream import",
        .summary = "Add a stream's tree to a view, without copying data.",
        .usage = "BUNDLE [--prefix PATH] --origin LOCATION [STREAM]",
        .examples =
            "sfstream import view.sf --prefix nfs --origin /mnt/nfs/projects < stream.jsonl\n"
            "sfstream export photos.sf | sfstream import view.sf --prefix photos --origin photos.sf",
        .most_operands = 2,
        .operands = Completes::file};
    command.option({"--prefix", "PATH", "build the tree beneath PATH",
                    [this](const std::string& path) { import_.prefix = EntryPath::parse(path).str(); },
                    Completes::entry});
    command.text("--origin", "LOCATION", "the directory, bucket or store that has the content",
                 import_.origin);
    command.flag("--force", "give a prefix another origin", import_.force);
    common_.add_sharing(command);
    command.flag("-q,--quiet", "do not say when there is nothing to do", import_.quiet);
    common_.add_writer(command, *console_);
    command.run = [this](Operands operands) {
      const StoreAddress& address = common_.take_bundle(operands);
      File input = input_of(operands);
      if (import_.origin.empty() && !is_url(address.bundle) && !status_if_exists(address.bundle))
        throw UsageError{"a new view needs --origin"};
      Store store{address, Store::IfAbsent::create};
      common_.check_sharing(store, *console_);
      import_.threads = common_.threads;
      import_stream(store, std::move(input), import_, *console_);
    };
    return command;
  }

  Command describe_apply() {
    Command command{.name = "sfstream apply",
                    .summary = "Carry out change records on a store.",
                    .usage = "BUNDLE [STREAM]",
                    .examples = "sfstream apply photos.sf < changes.jsonl",
                    .most_operands = 2,
                    .operands = Completes::file};
    common_.add_writer(command, *console_);
    command.run = [this](Operands operands) {
      Store store{common_.take_bundle(operands)};
      apply_stream(store, input_of(operands), common_.threads, *console_);
    };
    return command;
  }

  Command describe_mirror() {
    Command command{.name = "sfstream mirror",
                    .summary = "Carry out a store's changes on a directory.",
                    .usage = "BUNDLE DIR [OPTION]...",
                    .examples = "sfstream mirror photos.sf /srv/www/photos --follow",
                    .fewest_operands = 2,
                    .most_operands = 2,
                    .operands = Completes::file};
    add_follow(command);
    command.text("--state", "FILE", "record what was put there in FILE, not beside the bundle",
                 mirror_.state);
    command.flag("--full", "look at every path, and bring back what was deleted from DIR", mirror_.full);
    common_.add_reader(command, *console_);
    command.run = [this](Operands operands) {
      allow_only_one({{"--follow", follow_}, {"--at", !common_.version.empty()}});
      refuse_empty_paths(operands);
      common_.address.has_lasting_files = mirror_.state.empty();
      Store store{common_.take_bundle(operands)};
      mirror_.directory = operands[0];
      mirror_.version = common_.version;
      mirror_.threads = common_.threads;
      if (follow_) mirror_.follow = pause_for(store, false);
      mirror(store, mirror_, *console_);
    };
    return command;
  }

  Console* console_ = nullptr;
  CommonOptions common_;
  ExportRequest export_;
  ImportRequest import_;
  MirrorRequest mirror_;
  std::string against_;
  bool with_paths_ = false;
  bool previews_rollback_ = false;
  bool follow_ = false;
  bool delete_ = false;
  bool force_ = false;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::StreamTool>("sfstream", argc, argv);
}
