use backstory_schemas::search::Hit;
use backstory_schemas::text::{file_name, line};

use super::{BOLD, DIM, ID, MATCH, paint};

fn excerpt(hit: &Hit) -> String {
    let (mut text, mut done) = (String::new(), 0);
    for &(start, end) in &hit.highlights {
        text.extend([&hit.text[done..start], &paint(MATCH, &hit.text[start..end])]);
        done = end;
    }
    (text + &hit.text[done..]).split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A session's resume command is given with its first hit.
pub fn hits(hits: &[Hit]) -> String {
    let mut text = String::new();
    for (index, hit) in hits.iter().enumerate() {
        let by = hit.author.iter().map(|author| format!(" by {author}")).collect::<String>();
        let about =
            paint(DIM, line(&format!("{} {}{by} in {}", hit.time.minute(), hit.kind, file_name(&hit.project)), 120));
        let title = paint(BOLD, line(hit.title.as_deref().unwrap_or(""), 60));
        text += &format!("{}  {about}  {title}\n  {}\n", paint(ID, hit.id), excerpt(hit));
        let is_first = hits[index.saturating_sub(50)..index].iter().all(|earlier| earlier.session != hit.session);
        text.extend(hit.resume.iter().filter(|_| is_first).map(|resume| format!("  {}\n", paint(DIM, resume))));
        text.push('\n');
    }
    text
}
