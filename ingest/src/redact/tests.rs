use super::*;

fn mask(text: &str) -> String {
    Redactor::new(&[r"ACME-(\d{6})".into()]).unwrap().text(text).into_owned()
}

/// Built here, so that no scanner mistakes this file for a leak.
fn filler(length: usize) -> String {
    "A1B2C3D4E5F6G7H8".chars().cycle().take(length).collect()
}

#[test]
fn the_value_goes_and_its_surroundings_stay() {
    let samples = [
        ("use sk-ant-api03-@40 here", "use [masked:api-key] here"),
        ("\\nghp_@36", "\\n[masked:github-token]"),
        ("github_pat_@60", "[masked:github-token]"),
        ("glpat-@20", "[masked:gitlab-token]"),
        ("id AKIA@16.", "id [masked:aws-key]."),
        ("?key=AIza@35&q=1", "?key=[masked:google-key]&q=1"),
        ("ya29.@40", "[masked:google-token]"),
        ("xoxb-12-@24", "[masked:slack-token]"),
        ("https://hooks.slack.com/services/T0/B0/@24", "https://hooks.slack.com/services/[masked:webhook]"),
        ("sk_live_@24", "[masked:stripe-key]"),
        ("npm_@36", "[masked:npm-token]"),
        ("pypi-Ag@50", "[masked:pypi-token]"),
        ("SG.@22.@43", "[masked:sendgrid-key]"),
        ("AGE-SECRET-KEY-1@58", "[masked:age-key]"),
        ("hf_@34 dckr_pat_@27", "[masked:provider-token] [masked:provider-token]"),
        ("t=eyJ@20.eyJ@30.@43;", "t=[masked:jwt];"),
        ("-H 'Authorization: Basic @12=='", "-H 'Authorization: Basic [masked:authorization]'"),
        ("Cookie: sid=@24; theme=dark\nok", "Cookie: sid=[masked:cookie]\nok"),
        ("postgres://app:p@ss!wörd@db:5432/x", "postgres://app:[masked:password]@db:5432/x"),
        ("curl -s -u admin:letmein host", "curl -s -u admin:[masked:password] host"),
        ("export APP_SECRET=opensesame && run", "export APP_SECRET=[masked:secret] && run"),
        ("DB_PASSWORD: 'correct horse'", "DB_PASSWORD: '[masked:secret]'"),
        ("PGPASSWORD=hunter2 psql", "PGPASSWORD=[masked:secret] psql"),
        ("aws_secret_access_key = @40", "aws_secret_access_key = [masked:secret]"),
        (r#"{\"clientSecret\": \"@20\"}"#, r#"{\"clientSecret\": \"[masked:secret]\"}"#),
        ("  password: hunter22\n", "  password: [masked:secret]\n"),
        ("login --token @20 -v", "login --token [masked:secret] -v"),
        ("/cb?access_token=@20&state=1", "/cb?access_token=[masked:secret]&state=1"),
        (
            "a\n-----BEGIN RSA PRIVATE KEY-----\n@64\n@10=\n-----END RSA PRIVATE KEY-----\nb",
            "a\n[masked:private-key]\nb",
        ),
        ("1→-----BEGIN PRIVATE KEY-----\n     2→@64\n     3→@64", "1→[masked:private-key]"),
        ("a <private>b <private>c</private> d</PRIVATE> e", "a [masked:private] e"),
        ("a <private>never closed", "a [masked:private]"),
        ("out\n[backstory memory]\nsaid\n[/backstory memory]", "out\n"),
        ("- name: DB_PASSWORD\n  value: \"opensesame\"", "- name: DB_PASSWORD\n  value: \"[masked:secret]\""),
        ("<password>opensesame</password>", "<password>[masked:secret]</password>"),
        ("define('DB_PASSWORD', 'x@14');", "define('DB_PASSWORD', '[masked:secret]');"),
        ("CREATE USER app PASSWORD 'x@14';", "CREATE USER app PASSWORD '[masked:secret]';"),
        ("CREATE USER app IDENTIFIED BY 'letmein';", "CREATE USER app IDENTIFIED BY '[masked:password]';"),
        ("machine host login me password x@14", "machine host login me password [masked:secret]"),
        ("gh secret set DEPLOY --body letmein", "gh secret set DEPLOY --body [masked:secret]"),
        ("docker login -u ci -p letmein host", "docker login -u ci -p [masked:password] host"),
        ("sshpass -p letmein ssh -p 2222 host", "sshpass -p [masked:password] ssh -p 2222 host"),
        ("redis-cli -a letmein ping", "redis-cli -a [masked:password] ping"),
        (r#"{"auth":"@24"}"#, r#"{"auth":"[masked:secret]"}"#),
        ("key-data: LS0tLS1CRUdJTiBSU0EgUFJJ@40", "key-data: [masked:private-key]"),
        ("?sp=r&sig=@40&x=1", "?sp=r&sig=[masked:secret]&x=1"),
        ("ticket ACME-123456", "ticket ACME-[masked:pattern]"),
    ];
    let lengths = Regex::new(r"@(\d\d)").unwrap();
    for (sample, expected) in samples {
        let text = lengths.replace_all(sample, |length: &regex::Captures| filler(length[1].parse().unwrap()));
        assert_eq!(mask(&text), expected, "{sample}");
        assert_eq!(mask(expected), expected, "masked twice: {sample}");
    }
    for rule in rules::RULES.iter().filter(|rule| rule.kind != rules::OWN_OUTPUT) {
        assert!(samples.iter().any(|(_, masked)| masked.contains(rule.kind)), "{} has no sample", rule.kind);
    }
}

#[test]
fn ordinary_code_stays() {
    for code in [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b, session 123e4567-e89b-12d3-a456-426614174000",
        "token := lexer.NextToken2(); password = request.password; let secret = load_secret();",
        "API_KEY = os.environ[\"API_KEY\"]; const TOKEN = process.env.TOKEN; GH_TOKEN=$GITHUB_TOKEN",
        "GITHUB_TOKEN: ${{ secrets.GITHUB_TOKEN }}\nMAX_TOKENS=100000\nTOKEN_FILE=token.json",
        "password: string; apiKey: Option<String>; \"input_tokens\": 12345678901",
        "--- PASS: TestParse (0.00s)\nPWD=/srv/app\nCACHE_KEY=user-profile",
        "https://user:${PASSWORD}@host https://example.com:8080/a@b git@example.com:a/b",
        "task-queue-with-a-very-long-name risk-assessmentofthewholeprogram",
        "if strings.HasPrefix(s, \"-----BEGIN RSA PRIVATE KEY-----\") {",
        "Authorization: Bearer $TOKEN, the token: expired",
        "GH_TOKEN=ghp_xxxxxxxx API_KEY=my_production_key [\"password\", \"username\"] Vec<Token>::with_capacity",
        "the token ParseBase64Header is read first",
    ] {
        assert_eq!(mask(code), code);
    }
}

#[test]
fn json_is_masked_after_decoding_and_trimmed_by_path() {
    const TRIM: Trim = Trim::Except(&[
        ("cwd", Trim::Take(Field::Cwd)),
        ("bulk", Trim::Drop),
        ("copy", Trim::Only(&[("small", Trim::Keep)])),
    ]);
    let row = format!(
        r#"{{"cwd":"/a", "bulk":[1], "copy":[{{"small":1.5,"big":2}},"x"], "t":"\u0067hp_{}", "env":{{"password":"hunter22"}}}}"#,
        filler(36)
    );
    let (masked, fields) = Redactor::new(&[]).unwrap().json(&row, &TRIM).unwrap();
    let expected = r#"{"copy":[{"small":1.5},""],"t":"[masked:github-token]","env":{"password":"[masked:secret]"}}"#;
    assert_eq!((masked.as_str(), fields.get(Field::Cwd)), (expected, Some("/a")));
}
