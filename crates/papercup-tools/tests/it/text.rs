//! Line endings, encodings and large files.

use serde_json::json;

use crate::files::Disk;

fn utf16(text: &str, bytes: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(bytes).collect()
}

#[tokio::test]
async fn every_encoding_and_line_ending_reads_and_searches_alike() {
    let (disk, text) = (Disk::new(), "café “a”\r\n\r\nthe pin\r\n");
    let marked = format!("\u{feff}{text}");
    for (kind, content) in [
        ("CRLF", text.into()),
        ("LF", text.replace('\r', "").into_bytes()),
        ("UTF-8 with a BOM", marked.clone().into_bytes()),
        ("UTF-16LE", utf16(&marked, u16::to_le_bytes)),
        ("UTF-16BE", utf16(&marked, u16::to_be_bytes)),
        ("UTF-16LE without a BOM", utf16(text, u16::to_le_bytes)),
        ("UTF-16BE without a BOM", utf16(text, u16::to_be_bytes)),
        ("Windows-1252", b"caf\xe9 \x93a\x94\r\n\r\nthe pin\r\n".to_vec()),
    ] {
        disk.write("project/a.txt", content);
        assert_eq!(disk.read("a.txt").await.unwrap(), "1\tcafé “a”\n2\t\n3\tthe pin\n", "{kind}");
        assert_eq!(disk.find("Grep", "pin$").await, "a.txt:3:the pin\n", "{kind}");
        assert_eq!(disk.find("Grep", "^café .a.$").await, "a.txt:1:café “a”\n", "{kind}");
        assert_eq!(disk.find("Grep", "^$").await, "a.txt:2:\n", "{kind}");
        assert_eq!(disk.find("Grep", r"\s$").await, "No line matches.", "{kind}");
    }
    assert_eq!(disk.find("Grep", r"pin\r").await, "a.txt:3:the pin\n");
}

#[tokio::test]
async fn characters_survive_the_ends_of_buffers() {
    let (disk, line) = (Disk::new(), "é日😀 ");
    let text = format!("{line}\n").repeat(40_000);
    let mixed = [text.as_bytes(), b"caf\xe9"].concat();
    for content in [mixed, utf16(&format!("\u{feff}{text}café"), u16::to_le_bytes)] {
        disk.write("project/a.txt", content);
        let odd = json!({"pattern": "[^é日😀 ]", "path": "a.txt"});
        assert_eq!(disk.call("Grep", odd).await.unwrap(), "a.txt:40001:café\n");
    }
}

#[tokio::test]
async fn a_large_log_is_read_in_parts_and_searched_to_its_end() {
    let disk = Disk::new();
    let filler = format!("{}\n", "x".repeat(99)).repeat(210_000);
    // A crash leaves zeros in a log.
    disk.write("project/big.log", format!("first\n{filler}\0\0\nlast pin\n"));
    let start = disk.call("Read", json!({"file_path": "big.log", "limit": 1})).await;
    assert_eq!(start.unwrap(), "1\tfirst\n[more follows; go on with offset 2]\n");
    let end = disk.call("Read", json!({"file_path": "big.log", "offset": 210_003})).await;
    assert_eq!(end.unwrap(), "210003\tlast pin\n");
    assert_eq!(disk.find("Grep", "last pin").await, "big.log:210003:last pin\n");
}

#[tokio::test]
async fn all_of_a_long_line_can_be_reached() {
    let disk = Disk::new();
    let line = format!("{}the pin{}", "日".repeat(30_000), "é".repeat(5_000));
    disk.write("project/one.json", format!("{line}\r\nnext\n"));
    let found = disk.find("Grep", "the pin").await;
    assert!(found.contains("日the piné") && found.len() < 2_200, "{found}");

    let (mut whole, mut column) = (String::new(), None);
    loop {
        let input = json!({"file_path": "one.json", "limit": 1, "column": column});
        let shown = disk.call("Read", input).await.unwrap();
        let shown = shown.lines().next().unwrap().strip_prefix("1\t").unwrap();
        let Some((part, next)) = shown.split_once(" [line cut; go on with offset 1 and column ")
        else {
            break assert_eq!(whole + shown, line);
        };
        whole += part;
        column = Some(next.trim_end_matches(']').parse::<usize>().unwrap());
    }
    assert!(disk.read("one.json").await.unwrap().ends_with("\n2\tnext\n"));
}

#[tokio::test]
async fn a_search_that_finds_nothing_says_that_it_skipped_binary_files() {
    let disk = Disk::new();
    disk.write("project/app.db", b"SQLite format 3\0\x10\0\0\0 the pin");
    assert_eq!(
        disk.find("Grep", "pin").await,
        "No line matches.\n[not searched, as not text: 1]\n"
    );
}
