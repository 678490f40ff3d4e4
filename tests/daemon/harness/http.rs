//! One HTTP request on a connection of its own.

use std::io::{self, Read, Write};

pub struct Response {
    pub status: u16,
    head: String,
    pub body: Vec<u8>,
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        headers.find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }
}

/// Each header is a line such as `Accept-Encoding: gzip`.
pub fn get(mut stream: impl Read + Write, route: &str, headers: &[&str]) -> io::Result<Response> {
    let mut request = format!("GET {route} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n");
    for header in headers {
        request += &format!("{header}\r\n");
    }
    request += "\r\n";
    stream.write_all(request.as_bytes())?;

    let mut received = Vec::new();
    stream.read_to_end(&mut received)?;
    let end_of_head = received.windows(4).position(|four| four == b"\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
    let body = received.split_off(end_of_head + 4);
    let head = String::from_utf8(received).unwrap();
    let status = head.split(' ').nth(1).unwrap().parse().unwrap();
    Ok(Response { status, head, body })
}
