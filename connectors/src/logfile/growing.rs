//! Finds where to stop reading a log that is still being written.

use super::format::FileFormat;
use super::record::FileRecord;
use super::records::Records;
use super::source::Source;
use crate::intake::Intake;
use crate::logs;

/// What ties a record to its neighbours, if more of them may yet be written.
#[derive(PartialEq)]
enum Run {
    /// They are pieces of the request with this id.
    Request(String),
    /// None can be read, which is how the first lines of an unfinished record look.
    Bad,
}

/// How many bytes of a log come before its last request. The log must end with a whole line.
pub(crate) fn before_last_request(log: &[u8], intake: Intake) -> usize {
    let mut first_line = None;
    let mut run = None;
    for (line, record) in Records::new(Source::new(Box::new(log)), intake, FileFormat::Auto) {
        // An audit record ends the run of its error log's lines, and belongs with them.
        if matches!(run, Some(Run::Request(_))) && is_audit_record(&record) {
            run = None;
            continue;
        }
        let its_run = match record {
            FileRecord::Text(logged) if logged.is_piece => Some(Run::Request(logged.alert.id)),
            FileRecord::Bad(_) => Some(Run::Bad),
            FileRecord::Text(_) | FileRecord::Document(_) => None,
        };
        if its_run.is_none() || its_run != run {
            first_line = Some(line);
        }
        run = its_run;
    }
    let Some(first_line) = first_line else {
        return log.len();
    };
    let lines = log.split_inclusive(|byte| *byte == b'\n');
    let lines_before = usize::try_from(first_line - 1).unwrap_or(usize::MAX);
    lines.take(lines_before).map(<[u8]>::len).sum()
}

fn is_audit_record(record: &FileRecord) -> bool {
    match record {
        FileRecord::Document(document) => logs::is_audit_record(&document.value),
        FileRecord::Text(logged) => logged.is_audit_record,
        FileRecord::Bad(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use crate::files::before_last_request;
    use crate::intake::Reading;

    fn assert_stops_between(first: &str, last: &str) {
        let log = format!("{first}{last}");
        let length = before_last_request(log.as_bytes(), &Reading::default());
        assert_eq!(&log[length..], last);
    }

    #[test]
    fn the_last_record_is_left_with_all_of_its_lines() {
        let alert = "{\"id\": 1}\n";
        assert_stops_between(alert, alert);
        assert_stops_between("", alert);
        assert_stops_between(alert, "{\n  \"id\": 2,\n");

        let opening = "--0a1b2c3d-A--\n[03/Jun/2026:09:07:02 +0000] u1 203.0.113.5 1 192.0.2.1 80\n\
            --0a1b2c3d-B--\nGET /p?a=1 HTTP/1.1\nHost: shop.example.com\n\n";
        assert_stops_between(&format!("{opening}--0a1b2c3d-Z--\n\n"), opening);
    }

    #[test]
    fn the_pieces_of_the_last_request_stay_together() {
        let piece = |rule: u32, request: &str| {
            format!(
                "[Wed Jun 03 09:07:02 2026] [:error] [client 203.0.113.5] ModSecurity: Warning. \
                Matched. [id \"{rule}\"] [uri \"/p\"] [unique_id \"{request}\"]\n"
            )
        };
        let last = piece(942100, "second") + &piece(949110, "second");
        assert_stops_between(&piece(942100, "first"), &last);

        let audited = last + "{\"transaction\": {\"request\": {\"uri\": \"/p\"}}}\n";
        assert_stops_between(&piece(942100, "first"), &audited);
    }

    #[test]
    fn lines_that_hold_no_record_are_not_kept_back() {
        assert_stops_between("# a comment\n\n", "");
    }
}
