//! Markdown from a transcript, as markup that can neither run nor fetch: raw HTML, links and images become text.

use backstory_schemas::text::inert;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Options, Parser, Tag, TagEnd};

use super::highlight;
use super::html::Html;

pub fn render(text: &str) -> Html {
    let text = inert(text);
    let parser = Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).into_offset_iter();
    // Underscores around a word are far more often part of a name, as in `__init__.py`, than emphasis.
    let mut parser = parser.map(|(event, place)| match event {
        _ if !text[place.start..].starts_with('_') => event,
        Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => Event::Text("__".into()),
        Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => Event::Text("_".into()),
        _ => event,
    });
    let mut targets = Vec::new();
    // A message's headings rank below the page's own.
    let demoted = |level| if level <= HeadingLevel::H2 { HeadingLevel::H3 } else { HeadingLevel::H4 };
    let events = std::iter::from_fn(|| {
        Some(match parser.next()? {
            Event::Html(raw) | Event::InlineHtml(raw) => Event::Text(raw),
            Event::Start(Tag::HtmlBlock) => Event::Html("<p class=\"raw\">".into()),
            Event::End(TagEnd::HtmlBlock) => Event::Html("</p>".into()),
            Event::Start(Tag::Link { link_type, dest_url, .. } | Tag::Image { link_type, dest_url, .. }) => {
                targets.push((!matches!(link_type, LinkType::Autolink | LinkType::Email)).then_some(dest_url));
                Event::Text("".into())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                let mut html = Html::default();
                if let Some(target) = targets.pop().flatten() {
                    html.element("span", "target", &format!(" ({target})"));
                }
                Event::InlineHtml(html.0.into())
            }
            Event::Start(Tag::CodeBlock(kind)) => {
                let lines =
                    parser.by_ref().map_while(|event| if let Event::Text(text) = event { Some(text) } else { None });
                let code: String = lines.map(|line| line.into_string()).collect();
                let language = if let CodeBlockKind::Fenced(language) = &kind { language } else { "" };
                Event::Html(format!("<pre><code>{}</code></pre>", highlight::code(&code, language)).into())
            }
            Event::Start(Tag::Heading { level, .. }) => {
                Event::Start(Tag::Heading { level: demoted(level), id: None, classes: Vec::new(), attrs: Vec::new() })
            }
            Event::End(TagEnd::Heading(level)) => Event::End(TagEnd::Heading(demoted(level))),
            // Alignment would be an inline style, which the content security policy forbids.
            Event::Start(Tag::Table(columns)) => Event::Start(Tag::Table(vec![Alignment::None; columns.len()])),
            Event::SoftBreak => Event::HardBreak,
            other => other,
        })
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    Html(html)
}

/// For titles and notes, which are cut from longer texts: `*` or `_` there is more often code than emphasis.
pub fn inline(text: &str) -> Html {
    let (text, mut html) = (inert(text), Html::default());
    let mut rest = &*text;
    while let Some((before, (code, after))) =
        rest.split_once('`').and_then(|(before, after)| Some((before, after.split_once('`')?)))
    {
        html.text(before);
        if !code.is_empty() {
            html.element("code", "", code);
        }
        rest = after;
    }
    html.text(rest);
    html
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markdown_is_rendered_and_what_could_fetch_is_text() {
        for (markdown, expected) in [
            ("**a** `b`", "<p><strong>a</strong> <code>b</code></p>"),
            ("see src/__init__.py", "<p>see src/__init__.py</p>"),
            ("# Plan", "<h3>Plan</h3>"),
            ("a <b>c</b>", "<p>a &lt;b&gt;c&lt;/b&gt;</p>"),
            ("[docs](guide.html)", "<p>docs<span class=\"target\"> (guide.html)</span></p>"),
            ("![logo](logo.png)", "<p>logo<span class=\"target\"> (logo.png)</span></p>"),
            ("```\n<b>\n```\nafter", "<pre><code>&#60;b&#62;\n</code></pre>\n<p>after</p>"),
        ] {
            assert_eq!(render(markdown).0.trim(), expected);
        }
        assert_eq!(inline("use `a<b` or `c").0, "use <code class=\"\">a&#60;b</code> or `c");
    }

    #[test]
    fn no_mix_of_markup_yields_a_tag_or_attribute_that_is_not_ours() {
        let pieces: Vec<&str> =
            "<script>~<img src=x>~<a href=\"x\">~[~](x)~![~`~```~```js\n~\n~\n\n~\"~'~<~>~<!--~|:-|\n~|a|\n~# ~* ~[x]: y\n~[x]~<x:y>~//"
                .split('~')
                .collect();
        let ours = regex::Regex::new(
            r#"</?(p|pre|code|span|em|strong|del|h3|h4|ul|ol|li|br /|hr /|blockquote|table|thead|tbody|tr|th|td)( class="\w*")?>"#,
        )
        .unwrap();
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..2000 {
            let text: String = (0..12).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for html in [render(&text), inline(&text)] {
                assert!(!ours.replace_all(&html.0, "").contains('<'), "{text:?} gave {html}");
            }
        }
    }
}
