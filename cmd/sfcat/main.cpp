#include "cli/common_options.hpp"
#include "cli/filter_options.hpp"
#include "extract/extractor.hpp"
#include "extract/refusal_summary.hpp"
#include "sfcat/content_output.hpp"
#include "sfcat/sum_writer.hpp"
#include "tar/sample_writer.hpp"

namespace sf {
namespace {

ByteRange parse_range(std::string_view text) {
  if (!text.contains(':')) throw UsageError{"\"", text, "\" is not OFFSET:LENGTH"};
  const uint64_t offset = parse_size(take_until(text, ':'));
  return {offset, text.empty() ? UINT64_MAX : parse_size(text)};
}

void parse_shard(std::string_view text, Sampling& sampling) {
  if (!text.contains('/')) throw UsageError{"\"", text, "\" is not I/N"};
  const std::string_view index = take_until(text, '/');
  sampling.shards = parse_count(text, 1, UINT32_MAX);
  sampling.shard = parse_count(index, 0, sampling.shards - 1);
}

class CatTool {
 public:
  Command describe(Console& console) {
    console_ = &console;
    Command command{.name = "sfcat",
                    .summary = "Read files from a store: to standard output, as a tar, or into a directory.",
                    .usage =
                        "BUNDLE [OPTION]... PATH...\nBUNDLE --batch\nBUNDLE --tar [PATH]...\nBUNDLE "
                        "--extract DIR [PATH]...\nBUNDLE --sha256 [PATH]...",
                    .examples =
                        "sfcat photos.sf train/1.jpg > 1.jpg\n"
                        "sfls photos.sf -R --type f | shuf | sfcat photos.sf -T - | wc -c\n"
                        "sfcat photos.sf --tar train --shuffle 7 --shard 0/8 | tar -t\n"
                        "sfcat photos.sf --extract restored --at v1",
                    .run = [this](std::vector<std::string> operands) { run(std::move(operands)); }};
    common_.add_list(command, console);
    command.option({"--range", "OFFSET:LENGTH", "only this part of each file",
                    [this](const std::string& text) { range_ = parse_range(text); }});
    command.flag("--batch", "answer one path a line with its size and bytes", batch_);
    command.text("--extract", "DIR", "write the entries beneath DIR", directory_);
    command.option(
        {"--strip-components", "N", "with --extract, leave out the first N names of each path",
         [this](const std::string& text) { rules().stripped_names = parse_count(text, 0, UINT16_MAX); }});
    command.option({"--existing", "replace|skip|older", "with --extract, which files on disk to replace",
                    [this](const std::string& name) {
                      using Replaces = ExtractRules::Replaces;
                      rules().replaces = name == "skip"    ? Replaces::nothing
                                         : name == "older" ? Replaces::older
                                                           : Replaces::all;
                    },
                    Completes::choice});
    command.option(
        {"-n,--dry-run", "", "with --extract, print what would be written", [this](const std::string&) {
           rules();
           dry_run_ = true;
         }});
    command.flag("--sha256", "write sums for sha256sum -c", sums_);
    command.flag("--tar", "write a pax archive", tar_);
    command.option({"--shuffle", "SEED", "with --tar, order the samples by this number",
                    [this](const std::string& text) { sampling().seed = parse_count(text, 0, UINT64_MAX); }});
    command.option({"--shard", "I/N", "with --tar, only part I of N, from 0",
                    [this](const std::string& text) { parse_shard(text, sampling()); }});
    command.option({"--drop-last", "", "give all shards the same number of samples",
                    [this](const std::string&) { sampling().drop_last = true; }});
    command.option({"--skip", "N", "leave out the shard's first N samples, unread",
                    [this](const std::string& text) { sampling().skip = parse_count(text, 0, UINT64_MAX); }});
    command.option({"--shuffle-block", "SIZE", "shuffle blocks of neighbours, for fewer requests",
                    [this](const std::string& text) { sampling().block = parse_size(text, 1); }});
    command.option({"--sample-key", "RULE", "what makes a sample: stem, file, or a pattern's group",
                    [this](const std::string& text) {
                      sampling();
                      sample_key_ = SampleKey{text};
                    }});
    command.option(
        {"--split", "SIZE", "write archives of this size, to --output", [this](const std::string& text) {
           sampling();
           split_size_ = parse_size(text, 1);
         }});
    command.option({"--output", "PATTERN", "their names, as shard-%06d.tar",
                    [this](const std::string& text) { split_names_.emplace(text); }});
    filters_.add_to(command);
    add_json_option(command, console);
    command.seldom = concat(FilterOptions::seldom,
                            " --type --size --newer --drop-last --skip --shuffle-block --sample-key --split "
                            "--output --quiet --json --data");
    command.flag("-q,--quiet", "show no progress", console.quiet);
    common_.add_reader(command, console);
    return command;
  }

 private:
  Sampling& sampling() { return sampling_ ? *sampling_ : sampling_.emplace(); }

  ExtractRules& rules() { return rules_ ? *rules_ : rules_.emplace(); }

  void run(std::vector<std::string> operands) {
    const StoreAddress& address = common_.take_bundle(operands);
    const bool has_paths = !operands.empty() || !common_.list_file.empty();
    allow_only_one(
        {{"--batch", batch_}, {"--tar", tar_}, {"--extract", !directory_.empty()}, {"--sha256", sums_}});
    allow_only_one({{"--range", range_.has_value()},
                    {"--tar", tar_},
                    {"--extract", !directory_.empty()},
                    {"--sha256", sums_}});
    allow_only_one({{"--batch", batch_}, {"paths or filters", has_paths || filters_.are_given()}});
    if (rules_ && directory_.empty())
      throw UsageError{"--strip-components, --existing and --dry-run need --extract"};
    if (console_->json && !dry_run_) throw UsageError{"--json is for --dry-run"};
    if (sampling_ && !tar_) throw UsageError{"the options that order and split samples need --tar"};
    if (sampling_ && sampling_->block != 0 && !sampling_->seed)
      throw UsageError{"--shuffle-block needs --shuffle"};
    if ((split_size_ != 0) != split_names_.has_value())
      throw UsageError{"--split and --output need each other"};
    if (sampling_) sampling_->is_list = !common_.list_file.empty();
    if (!has_paths && !batch_ && !tar_ && !sums_ && directory_.empty() && !filters_.are_given())
      throw UsageError{"nothing to read: give paths, -T, a filter, --batch, --tar, --extract or --sha256"};
    if (tar_ && !split_names_ && console_->out().is_terminal())
      throw UsageError{"a tar is not written to a terminal"};
    refuse_empty_paths(operands);
    if (batch_) common_.list_file = "-";
    std::optional<PathList> list =
        directory_.empty() ? common_.open_list(*console_) : common_.open_whole_list(*console_);
    Store store{address};
    const Reader reader{store, common_.version};
    WorkerPool pool{common_.threads};
    const Selection selection{std::move(operands), list ? &*list : nullptr,
                              filters_.are_given() ? &filters_.for_version(reader) : nullptr};
    if (!directory_.empty()) return extract(reader, selection, pool);
    if (!split_names_) console_->share_terminal_with_data();
    if (tar_) {
      write_tar(reader, selection, pool);
    } else if (sums_) {
      SumWriter sums{reader, pool, *console_};
      visit_trees(reader, selection, pool, [&](Entry& entry) { sums.add(std::move(entry)); });
      sums.finish();
    } else if (batch_) {
      serve_batch(reader, list.value(), range_.value_or(ByteRange{}), pool, *console_);
    } else {
      write_contents(reader, selection, range_.value_or(ByteRange{}), pool, *console_);
    }
    note_if_cut(list, *console_);
    store.leave_connections_open();
  }

  void visit_trees(const Reader& reader, const Selection& selection, WorkerPool& pool,
                   const std::function<void(Entry&)>& found) {
    visit_selection(
        reader, selection, true, pool,
        {.found = found, .missing = [&](const std::string& path, const std::exception_ptr& error) {
           console_->failed(path, error);
         }});
  }

  void extract(const Reader& reader, const Selection& selection, WorkerPool& pool) {
    ExtractPlan plan{directory_, rules(), *console_};
    if (dry_run_) {
      visit_trees(reader, selection, pool, [&](const Entry& entry) {
        plan.preview(entry, std::bind_front(&Console::action, console_));
      });
      return plan.finish();
    }
    RefusalSummary refusals{*console_};
    Extractor extractor{reader, pool, plan, refusals};
    visit_trees(reader, selection, pool, [&](Entry& entry) { extractor.add(std::move(entry), reader); });
    extractor.finish();
    refusals.finish();
    plan.finish();
  }

  void write_tar(const Reader& reader, const Selection& selection, WorkerPool& pool) {
    std::unique_ptr<TarOutput> output = std::make_unique<OneTar>(console_->out());
    if (split_names_)
      output = std::make_unique<SplitTars>(*split_names_, split_size_, reader.store(), *console_);
    const auto write_with = [&](auto&& writer) {
      visit_trees(reader, selection, pool, [&](Entry& entry) { writer.add(std::move(entry)); });
      writer.finish();
    };
    sampling_ ? write_with(SampleWriter{reader, pool, *output, *sampling_, sample_key_, *console_})
              : write_with(TarWriter{reader, pool, *output, TarWriter::Form::tree, *console_});
  }

  Console* console_ = nullptr;
  CommonOptions common_;
  std::optional<ByteRange> range_;
  std::optional<Sampling> sampling_;
  SampleKey sample_key_;
  uint64_t split_size_ = 0;
  std::optional<NumberedNames> split_names_;
  std::string directory_;
  std::optional<ExtractRules> rules_;
  FilterOptions filters_;
  bool dry_run_ = false;
  bool sums_ = false;
  bool batch_ = false;
  bool tar_ = false;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::CatTool>("sfcat", argc, argv);
}
