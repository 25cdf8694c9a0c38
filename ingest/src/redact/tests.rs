use super::*;

fn mask(text: &str) -> String {
    let masked = Redactor::new(&[r"ACME-(\d{6})".into()]).unwrap().value(&text).unwrap();
    serde_json::from_str(masked.as_str()).unwrap()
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
        ("?k=AIza@35&q=1", "?k=[masked:google-key]&q=1"),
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
        ("out\n[backstory memory]\nsaid\n[/backstory memory]", "out\n"),
        ("- name: DB_PASSWORD\n  value: \"opensesame\"", "- name: DB_PASSWORD\n  value: \"[masked:secret]\""),
        ("<password>opensesame</password>", "<password>[masked:secret]</password>"),
        ("define('DB_PASSWORD', 'x@14');", "define('DB_PASSWORD', '[masked:secret]');"),
        ("CREATE USER app PASSWORD 'x@14';", "CREATE USER app PASSWORD '[masked:secret]';"),
        ("CREATE USER app IDENTIFIED BY 'letmein';", "CREATE USER app IDENTIFIED BY '[masked:password]';"),
        ("machine host login me password x@14", "machine host login me password [masked:secret]"),
        ("gh secret set DEPLOY --body letmein", "gh secret set DEPLOY --body [masked:password]"),
        ("docker login -u ci -p letmein host", "docker login -u ci -p [masked:password] host"),
        ("sshpass -p letmein ssh -p 2222 host", "sshpass -p [masked:password] ssh -p 2222 host"),
        ("redis-cli -a letmein ping", "redis-cli -a [masked:password] ping"),
        (r#"{"auth":"@24"}"#, r#"{"auth":"[masked:secret]"}"#),
        ("key-data: LS0tLS1CRUdJTiBSU0EgUFJJ@40", "key-data: [masked:private-key]"),
        ("?sp=r&sig=@40&x=1", "?sp=r&sig=[masked:secret]&x=1"),
        ("{ user: 'ann', pass: 'hunter22' }", "{ user: 'ann', pass: '[masked:secret]' }"),
        ("密码是 Summer2024!", "密码是 [masked:secret]"),
        ("ticket ACME-123456", "ticket ACME-[masked:pattern]"),
        ("x <private> y <private>z</private>", "x <private> y [masked:private]"),
        ("pscale_pw_@40 LTAI@20", "[masked:provider-token] [masked:provider-token]"),
        ("CREATE USER app WITH PASSWORD 'opensesame';", "CREATE USER app WITH PASSWORD '[masked:secret]';"),
        ("**Password:** Summer2024!\nnext", "**Password:** [masked:secret]\nnext"),
        ("The admin password is `opensesame`.", "The admin password is `[masked:secret]`."),
        ("passphrase: correct horse battery staple\n", "passphrase: [masked:secret]\n"),
        ("GPG_PASSPHRASE=\"my dog is called rex\"", "GPG_PASSPHRASE=\"[masked:secret]\""),
        ("password = \"correct horse battery staple\"", "password = \"[masked:secret]\""),
        ("DB_PASSWORD=Summer(2024)!", "DB_PASSWORD=[masked:secret]"),
        ("DB_PASSWORD=$uperman99", "DB_PASSWORD=[masked:secret]"),
        ("PGPASSWORD=postgres npm run test all", "PGPASSWORD=[masked:secret] npm run test all"),
        ("ENV DB_PASSWORD opensesame", "ENV DB_PASSWORD [masked:secret]"),
        ("machine h\n  login me\n  password opensesame\n", "machine h\n  login me\n  password [masked:secret]\n"),
        ("db:\n  password: opensesame\n  port: 5", "db:\n  password: [masked:secret]\n  port: 5"),
        ("Server=h;Password=opensesame;Database=d", "Server=h;Password=[masked:secret];Database=d"),
        ("-d 'password=hunter22&user=me'", "-d 'password=[masked:secret]&user=me'"),
        (r#"["DB_PASSWORD=hunter22","PORT=1"]"#, r#"["DB_PASSWORD=[masked:secret]","PORT=1"]"#),
        (r#"{"out":"A=1\nDB_PASSWORD=hunter22\nB=2"}"#, r#"{"out":"A=1\nDB_PASSWORD=[masked:secret]\nB=2"}"#),
        ("amqp://app:open/sesame@mq/vhost?by=a@b.c", "amqp://app:[masked:password]@mq/vhost?by=a@b.c"),
        ("db:5432:shop:app:opensesame", "db:5432:shop:app:[masked:password]"),
        ("echo opensesame | docker login --password-stdin", "echo [masked:password] | docker login --password-stdin"),
        ("htpasswd -b users ann opensesame", "htpasswd -b users ann [masked:password]"),
        ("@64\n@64\nAB==\n-----END PRIVATE KEY-----\n", "[masked:private-key]\n"),
        ("DB_PASSWORD=[masked:secret]'x@14", "DB_PASSWORD=[masked:secret]"),
        (
            "data:\n  dsn: cG9zdGdyZXM=\nkind: Secret\nmetadata:\n  name: db\n---\nkind: ConfigMap\ndata:\n  a: bcde",
            "data:\n  dsn: [masked:secret]\nkind: Secret\nmetadata:\n  name: db\n---\nkind: ConfigMap\ndata:\n  a: bcde",
        ),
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
        "curl http://web-ui:3000/api/health",
        "curl -s http://localhost:5173/@vite/client && docker run -u app:staff image",
        "docker run --name mysql -p3306:3306 mysql:8",
        "REFRESH_TOKEN_LIFETIME=604800\nPASSWORD_HASHER=argon2\nPASSWORD_MIN_LENGTH=12\nTOKEN_ISSUER=shop-api",
        "connected to <private> as <private>, and all is well",
        "the password is hashed with argon2id, and the password must be 8-64 characters",
        r#"{"password": "Password is required", "forgotPassword": "Forgot your password?"}"#,
        r#"password: "must be at least 8 characters", autoComplete: "new-password""#,
        "  password: z.string().min(8),\n  token: Option<Sha256Token>,\n  secret: &[u8; 32],",
        "def login(user: str, password: SecretStr) -> Token:",
        "SECRET_KEY = get_random_secret_key()\nDB_PASSWORD=$(cat /run/secrets/db)\nAPI_KEY=<your-key>",
        "DB_PASSWORD=${DB_PASSWORD:?missing} TOKEN=${1:-} API_KEY=%API_KEY% --password \"$db_pass\"",
        "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:\n      key: password\n- name: HOST\n  value: database",
        "variable \"db_password\" {\n  type = string\n}\nvariable \"region\" {\n  default = \"eu-west-1\"\n}",
        "echo \"Token: ${TOKEN:0:30}...\"\n--- PASS: TestLogin/user_and_password (0.00s)\n  idToken: cipherboxJwt,",
        r"Costs.\n\nWrong token usage.\n\u003c!-- end\nSESSION_SECRET=<base64_32_char_secret>\n```\n\n**NPM",
        "CHANGE_PASSWORD = \"change-password\"\nREQUIRE_PASSWORD=always\nRENDER_PASS=shadow\nall pass 12abc34d",
        r#"{"password":null,"a1":1,"token":12345,"b2":"c"} {password:e,n1:t}"#,
        r"grep -E '(pass|fail|\[slug\])' && shared_key = hkdf_sha256(ikm, salt)",
        "pass the --password option, or --token instead",
        "| password | string | The user's password |",
    ] {
        assert_eq!(mask(code), code);
    }
}

#[test]
fn text_that_leaves_the_machine_ends_at_an_unclosed_private_tag() {
    assert_eq!(Redactor::default().text("a <private>never closed"), "a [masked:private]");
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

/// Each holds `§` where the password goes, and names the characters that its syntax cannot hold there.
const SYNTAXES: &[(&str, &str)] = &[
    ("DB_PASSWORD=§", ""),
    ("export API_TOKEN=§ && run", ""),
    ("SECRET_KEY = '§'", "'\\"),
    ("SECRET_KEY=django-insecure-§", ""),
    ("DB_PASSWORD=\"§\"", "\"\\"),
    ("    environment:\n      - POSTGRES_PASSWORD=§", ""),
    ("docker run -e 'MYSQL_ROOT_PASSWORD=§' mysql", "'"),
    ("database:\n  password: §\n  port: 5432", "'\"`"),
    ("spring.datasource.password=§", "'\"`"),
    ("aws_secret_access_key = §", "'\"`"),
    ("{\"clientSecret\": \"§\", \"id\": 1}", "\"\\"),
    ("const apiKey: string = '§';", "'\\"),
    ("password := \"§\"", "\"\\"),
    ("'password' => '§',", "'\\"),
    ("connect(host='db', password='§')", "'\\"),
    ("os.getenv(\"DB_PASSWORD\", \"§\")", "\"\\"),
    ("process.env.JWT_SECRET || '§'", "'\\"),
    ("password: ${DB_PASSWORD:-§}", "}'\"`"),
    ("{\"name\": \"DB_PASSWORD\", \"value\": \"§\"}", "\"\\"),
    ("{\"value\": \"§\", \"name\": \"DB_PASSWORD\"}", "\"\\{}"),
    ("env:\n- name: DB_PASSWORD\n  value: '§'", "'\\"),
    ("variable \"db_password\" {\n  description = \"For the app\"\n  type = string\n  default = \"§\"\n}", "\"\\"),
    ("<password>§</password>", "<>&"),
    ("<add key=\"ApiKey\" value=\"§\"/>", "\"\\<>&"),
    ("ENV DB_PASSWORD §", "'\"`"),
    ("machine example.com\n  login me\n  password §", "'\"`"),
    ("CREATE USER app WITH PASSWORD '§';", "'\\"),
    ("ALTER USER app IDENTIFIED BY '§';", "'\\"),
    ("INSERT INTO users (name, password) VALUES ('ann', '§');", "'"),
    ("deploy --password '§' --verbose", "'"),
    ("deploy --api-key=§ --verbose", "'\"`;&"),
    ("curl -s https://example.com \\\n  -H 'Accept: */*' \\\n  -u 'admin:§'", "'"),
    ("mysql -u root -p'§' shop", "'"),
    ("postgres://app:§@db.example.com:5432/shop", "'\"`"),
    ("Password: `§`", "`"),
    ("- **Password:** §", "'\"`"),
    ("The password for the admin account is § so log in.", "'\"`"),
    ("use § as the password", "'\"`"),
    ("| DB_PASSWORD | `§` |", "|`"),
    ("| User | Password | Role |\n|---|---|---|\n| ann | § | admin |", "|'\"`"),
    ("USER     PASSWORD\nann      §", "'\"`"),
    ("MYSQL_PWD=§ mysql shop", ""),
    ("get(url, auth=('ann', '§'))", "'\\"),
    ("user,password\nann,§", "'\"`"),
    ("apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\nstringData:\n  connection: '§'", "'\\"),
];

/// The ways in which tools show a file.
const SHOWN: &[fn(&str) -> String] = &[
    |text| text.into(),
    |text| each_line(text, |number, line| format!("{number:>6}→{line}")),
    |text| each_line(text, |number, line| format!("{number:>6}\t{line}\r")),
    |text| each_line(text, |number, line| format!("config/prod.env:{number}:{line}")),
    |text| each_line(text, |_, line| format!("-{line}")),
    |text| each_line(text, |_, line| format!("\x1b[32m+{line}\x1b[m")),
    |text| text.replace("PASSWORD", "\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K"),
    |text| serde_json::json!({"stdout": text, "code": 0}).to_string(),
];

fn each_line(text: &str, show: fn(usize, &str) -> String) -> String {
    text.lines().enumerate().map(|(index, line)| show(index + 9, line) + "\n").collect()
}

#[test]
fn no_random_password_is_stored_in_any_syntax() {
    let printable: String = ('!'..='~').collect();
    let letters_and_digits: String = printable.chars().filter(char::is_ascii_alphanumeric).collect();
    let alphabets = [
        (printable.as_str(), 20),
        (&format!("{letters_and_digits}!@#$%^&*"), 16),
        ("abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)", 50),
        (&format!("{letters_and_digits}+/"), 32),
        ("0123456789abcdef", 32),
    ];
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap());
    let (redactor, mut random, mut leaks) = (Redactor::default(), fastrand::Rng::with_seed(14), Vec::new());
    for (syntax, forbidden) in SYNTAXES.iter().cycle().take(SYNTAXES.len() * rounds) {
        for (show, (alphabet, length)) in SHOWN.iter().flat_map(|show| alphabets.map(|alphabet| (show, alphabet))) {
            let alphabet: Vec<char> = alphabet.chars().filter(|c| !forbidden.contains(*c)).collect();
            let password: String = (0..length).map(|_| alphabet[random.usize(..alphabet.len())]).collect();
            let shown = show(&format!("first words\n{}\nlast words", syntax.replace('§', &password)));
            let stored: String = serde_json::from_str(redactor.value(&shown).unwrap().as_str()).unwrap();
            let is_leaked = (0..=length - 6).any(|at| stored.contains(&password[at..at + 6]));
            if is_leaked || !stored.contains("first words") || !stored.contains("last words") {
                leaks.push(format!("{shown:?}\n => {stored:?}"));
            }
        }
    }
    assert!(leaks.is_empty(), "{} leaks:\n{}", leaks.len(), leaks.join("\n"));
}

#[test]
fn a_private_key_goes_however_it_is_shown() {
    let lines: Vec<String> = (0..4).map(|line| filler(64 + line)[line..].into()).collect();
    let key =
        format!("-----BEGIN OPENSSH PRIVATE KEY-----\n{}\nZz9=\n-----END OPENSSH PRIVATE KEY-----", lines.join("\n"));
    for show in SHOWN {
        let stored = mask(&show(&format!("first words\n{key}\nlast words")));
        assert!(!stored.contains("A1B2") && !stored.contains("Zz9") && stored.contains("last words"), "{stored}");
    }
}

#[test]
fn a_name_in_one_string_tells_of_the_value_in_another() {
    use serde_json::json;
    let rows: [fn(&str) -> serde_json::Value; 5] = [
        |value| json!({"env": [{"name": "HOST", "value": "database"}, {"name": "DB_PASSWORD", "value": value}]}),
        |value| json!({"value": value, "key": "API_TOKEN"}),
        |value| json!({"password": {"type": "string", "value": value}}),
        |value| json!({"command": ["deploy", "--password", value]}),
        |value| json!({"data": {"dsn": value}, "kind": "Secret"}),
    ];
    for row in rows {
        let masked = Redactor::default().value(&row("open\"sesame7")).unwrap();
        assert_eq!(masked.as_str(), row("[masked:secret]").to_string());
        assert_eq!(masked.distinctive_secrets(), ["open\"sesame7"]);
    }
}

#[test]
fn no_text_breaks_a_rule() {
    let pieces =
        ["é", "語", "密码", "→", "\\", "\"", "'", "\n", "\r", " ", "\x1b[", "\\u00", "|", ",", "=", "${", "“", ""];
    let rounds: usize = std::env::var("FUZZ_ROUNDS").map_or(2, |rounds| rounds.parse().unwrap());
    let (redactor, mut random) = (Redactor::default(), fastrand::Rng::with_seed(14));
    for _ in 0..rounds * 2000 {
        let syntax = SYNTAXES[random.usize(..SYNTAXES.len())].0.replace('§', "x9Kq(2mZ7Lw#4p");
        let mut text = SHOWN[random.usize(..SHOWN.len())](&syntax);
        for _ in 0..random.usize(1..5) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + [0, 0, 1, 4, 200][random.usize(..5)]);
            text.replace_range(start..end, pieces[random.usize(..pieces.len())]);
        }
        let row = serde_json::json!({"name": "DB_PASSWORD", "value": text, "again": text});
        let masked = redactor.value(&row).unwrap();
        let repeats = Repeats::of(masked.distinctive_secrets()).find(masked.as_str());
        let stored = mask_ranges(masked.as_str(), &repeats);
        assert!(serde_json::from_str::<serde_json::Value>(&stored).is_ok(), "{text:?}");
    }
}
