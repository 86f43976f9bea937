#include "stream/record_reader.hpp"

#include "base/hash.hpp"

namespace sf {

void StreamTransaction::for_each(const std::function<void(const StreamRecord&)>& visit) const {
  StreamRecord record;
  for (SpillBuffer::RecordReader reader = records.records(); const auto bytes = reader.next();) {
    record.layout = {};
    Decoder{*bytes}(record.line, record);
    try {
      visit(record);
    } catch (const PathError& error) {
      throw StreamError{stream, record.line, error.what()};
    }
  }
}

struct RecordReader::Job {
  uint64_t first_line = 0;
  std::string text;
  /// Each record's head, and where the whole of it ends in `encoded`.
  struct Parsed {
    RecordHead head;
    size_t end;
  };
  std::vector<Parsed> parsed;
  std::string encoded;
  std::exception_ptr fault;
};

RecordReader::RecordReader(File input, unsigned threads)
    : name_{input.name()}, lines_{std::move(input), '\n', 8 * MiB}, pool_{threads} {}

void RecordReader::parse(Job& job) const {
  JsonDocument document;
  uint64_t number = job.first_line;
  for (std::string_view rest = job.text; !rest.empty(); ++number) {
    const std::string_view line = trimmed(take_until(rest, '\n'));
    if (line.empty()) continue;
    try {
      StreamRecord record = StreamRecord::parse(document.parse(line));
      Encoder{job.encoded}(number, record);
      // An export gives the same record another chunk after a dedup.
      record.layout.chunk = {};
      record.layout.checksum = 0;
      job.parsed.push_back({{number, record.seq, record.txn, record.more, record.merged,
                             hash64(encode(record)), record.prior_history, record.history},
                            job.encoded.size()});
    } catch (const Error& error) {
      job.fault = std::make_exception_ptr(StreamError{name_, number, error.what()});
      return;
    }
  }
}

void RecordReader::close() {
  if (open_.count > 0) take_(std::exchange(open_, {}));
}

void RecordReader::add(const RecordHead& record, std::string_view encoded) {
  const auto refuse = [&](const auto&... cause) { throw StreamError{name_, record.line, concat(cause...)}; };
  if (last_ && (record.txn != last_->txn || record.merged)) {
    if (last_->more == StreamRecord::More::yes)
      refuse("transaction ", last_->txn, " is cut off before this line");
    // Without the marks, only the numbers tell that a transaction lacks nothing.
    if (record.seq == last_->seq + 1) close();
  }
  const bool starts_anew = record.merged && open_.count == 0;
  if (last_ && !starts_anew) {
    if (record.seq != last_->seq + 1)
      refuse("the sequence has a gap: record ", record.seq, " follows record ", last_->seq);
    if (record.txn < last_->txn) refuse("transaction ", record.txn, " follows transaction ", last_->txn);
  }
  if (open_.count++ == 0) {
    open_.stream = name_;
    open_.first_line = record.line;
    open_.txn = record.txn;
    open_.first_seq = record.seq;
    open_.merged = record.merged;
    open_.prior_history = record.prior_history;
  }
  open_.history = record.history;
  open_.records.add_record(encoded);
  open_.hash = hash64(bytes_of(record.hash), open_.hash);
  last_ = record;
  if (record.more == StreamRecord::More::no) close();
}

void RecordReader::read(const std::function<void(StreamTransaction)>& take,
                        const std::function<void()>& idle) {
  take_ = take;
  OrderedQueue<Job> queue{pool_, 4 + 2 * pool_.cores(), [this](Job& job) { parse(job); },
                          [this](Job& job) {
                            size_t start = 0;
                            for (const auto& [head, end] : job.parsed) {
                              add(head, std::string_view{job.encoded}.substr(start, end - start));
                              start = end;
                            }
                            if (job.fault) std::rethrow_exception(job.fault);
                          }};
  Job job;
  for (;;) {
    constexpr int patience_milliseconds = 50;
    if (idle && !lines_.ready(patience_milliseconds)) {
      queue.drain_with(std::exchange(job, {}));
      idle();
    }
    std::optional<std::string_view> line;
    try {
      line = lines_.next();
    } catch (const Error&) {
      job.fault = std::current_exception();
    }
    if (!line) break;
    if (job.text.empty()) job.first_line = lines_.line_number();
    (job.text += *line) += '\n';
    if (job.text.size() >= 256 * KiB) queue.submit(std::exchange(job, {}), 1);
  }
  queue.drain_with(std::move(job));
  if (last_ && last_->more == StreamRecord::More::yes)
    throw StreamError{name_, last_->line, concat("transaction ", last_->txn, " is cut off after this line")};
  close();
}

}  // namespace sf
