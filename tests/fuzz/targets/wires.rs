//! Any bytes, as a connection to MariaDB or PostgreSQL, and as an application's response.
#![no_main]

/// Parts the input into the pieces that arrive one at a time. A piece's first byte says whose it is.
const SEPARATOR: u8 = 0xfe;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let pieces = bytes.split(|byte| *byte == SEPARATOR);
    let pieces = pieces.filter_map(|piece| piece.split_first());
    let pieces = Vec::from_iter(pieces.map(|(side, rest)| (side % 2 == 0, rest)));
    sentinelsandbox_fixtures::fuzz_wires(&pieces);
});
