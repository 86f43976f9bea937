#include "cli/common_options.hpp"
#include "compact/compact.hpp"

namespace sf {
namespace {

void print_json(const CompactReport& report, bool dry_run, Console& console) {
  console.object([&](JsonWriter& json) {
    json.boolean("dry_run", dry_run)
        .number("bytes_freed", report.bytes_freed)
        .number("bytes_copied", report.bytes_copied);
    json.number("aggregates_deleted", report.aggregates_deleted)
        .number("aggregates_rewritten", report.aggregates_rewritten);
    json.number("aggregates_written", report.aggregates_written)
        .number("versions_expired", report.versions_expired);
    json.number("log_files_folded", report.log_files_folded)
        .number("bundle_bytes_freed", report.bundle_bytes_freed);
    json.number("held_by_tags", report.held_by_tags).number("held_by_window", report.held_by_window);
    json.number("below_threshold", report.below_threshold)
        .number("aggregates_in_use", report.aggregates_in_use)
        .number("keep_seconds", report.keep_seconds)
        .boolean("out_of_time", report.out_of_time);
    json.number("chunks_recompressed", report.recompressed.chunks)
        .number("chunks_left_alone", report.recompressed.chunks_left);
    json.number("bytes_before_recompressing", report.recompressed.bytes_before)
        .number("bytes_after_recompressing", report.recompressed.bytes_after);
  });
}

void print_text(const CompactReport& report, bool dry_run, Output& out) {
  out.print(dry_run ? "would free " : "freed ", human_size(report.bytes_freed), ": ",
            counted(report.aggregates_deleted, "aggregate"), " deleted, ", report.aggregates_rewritten,
            " rewritten as ", report.aggregates_written, ", ",
            counted(report.versions_expired, "old version"), " expired, ",
            counted(report.log_files_folded, "log file"), " folded\n");
  if (const RecompressReport& solid = report.recompressed; solid.chunks + solid.chunks_left > 0)
    out.print(dry_run ? "would recompress " : "recompressed ", counted(solid.chunks, "chunk"), " from ",
              human_size(solid.bytes_before), " to ", human_size(solid.bytes_after), "; ", solid.chunks_left,
              " more would gain little\n");
  if (report.bundle_bytes_freed > 0)
    out.print("the bundle shrank by ", human_size(report.bundle_bytes_freed), '\n');
  if (report.held_by_tags > 0)
    out.print("tags hold ", human_size(report.held_by_tags), "; sfstream tag --delete releases a tag\n");
  if (report.held_by_window > 0) {
    out.print("the retention window of ", format_duration(report.keep_seconds), " holds ",
              human_size(report.held_by_window), "; --expire-now releases that\n");
  }
  if (report.below_threshold > 0)
    out.print(human_size(report.below_threshold),
              " is dead in aggregates under the threshold; --threshold 0 frees that\n");
  if (report.aggregates_in_use > 0)
    out.print("running writers need ", counted(report.aggregates_in_use, "aggregate"),
              ", left for the next run\n");
  if (report.keep_seconds == 0)
    out.print("the store has no retention window; --keep 7d gives it one again\n");
  if (report.out_of_time) out.print("stopped at --max-time; the next run goes on\n");
}

class CompactTool {
 public:
  Command describe(Console& console) {
    Command command{
        .name = "sfcompact",
        .summary = "Free the space of removed files, and merge small aggregates and the log.",
        .usage = "BUNDLE [OPTION]...",
        .examples =
            "sfcompact photos.sf --dry-run\n"
            "sfcompact logs.sf -q --max-time 10m --wait 60\n"
            "sfcompact logs.sf --recompress --older 30d\n"
            "sfcompact photos.sf --expire-now --threshold 0",
        .most_operands = 1,
        .run = [this, &console](std::vector<std::string> operands) { run(std::move(operands), console); }};
    const auto seconds = [](const std::string& text) { return static_cast<int64_t>(parse_duration(text)); };
    command.option({"--threshold", "SHARE", "rewrite aggregates that are this dead (0.25)",
                    [this](const std::string& text) { request_.threshold = parse_share(text); }});
    command.option({"--keep", "DURATION", "keep old versions this long, from now on (7d)",
                    [=, this](const std::string& text) { request_.keep_seconds = seconds(text); }});
    command.flag("--expire-now", "ignore the retention window, for this run only", request_.expire_now);
    command.flag("--recompress", "compress across files: smaller, and slower to read at random",
                 recompresses_);
    command.option({"--level", "N", "with --recompress, the zstd level from 1 to 19 (9)",
                    [this](const std::string& text) {
                      recompression().level = static_cast<int>(parse_count(text, 1, highest_level));
                    }});
    command.option({"--older", "DURATION", "with --recompress, spare what has arrived since",
                    [=, this](const std::string& text) { recompression().older_seconds = seconds(text); }});
    command.option({"--max-time", "DURATION", "start no more work after this long",
                    [this](const std::string& text) { request_.max_seconds = parse_duration(text); }});
    command.option({"--aggregate-size", "SIZE", "the size to merge aggregates to (64M)",
                    [this](const std::string& text) {
                      request_.aggregate_size = parse_size(text, KiB, largest_aggregate_size);
                    }});
    command.option({"--grace", "DURATION", "leave uncommitted aggregates this long (1d on S3)",
                    [=, this](const std::string& text) { request_.grace_seconds = seconds(text); }});
    command.text("--spare", "DIR", "on a full disk, let each new aggregate wait in DIR",
                 request_.spare_directory);
    command.flag("--snapshot", "replace the whole log by the present state", request_.snapshot);
    command.flag("--upgrade", "take a store in format 1 to format 2", request_.upgrade);
    command.flag("-n,--dry-run", "report, and change nothing", request_.dry_run);
    add_report_options(command, console);
    common_.add_writer(command, console);
    return command;
  }

 private:
  RecompressOptions& recompression() {
    return request_.recompress ? *request_.recompress : request_.recompress.emplace();
  }

  void run(std::vector<std::string> operands, Console& console) {
    if (request_.recompress && !recompresses_) throw UsageError{"--level and --older need --recompress"};
    if (recompresses_) recompression();
    Store store{common_.take_bundle(operands)};
    console.unit = "chunk";
    request_.threads = common_.threads;
    const CompactReport report = compact(store, request_, console);
    if (console.json) {
      print_json(report, request_.dry_run, console);
    } else if (!console.quiet) {
      print_text(report, request_.dry_run, console.out());
    }
  }

  CommonOptions common_;
  CompactRequest request_;
  bool recompresses_ = false;
};

}  // namespace
}  // namespace sf

int main(int argc, char** argv) {
  return sf::run_tool<sf::CompactTool>("sfcompact", argc, argv);
}
