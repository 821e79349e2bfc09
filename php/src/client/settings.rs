//! A client's properties as an endpoint.

use delayer::redis::{Address, Endpoint};
use ext_php_rs::types::Zval;

use crate::arguments::{limit, text, whole};
use crate::engine::Object;
use crate::failure::Result;

/// A property that is set overrides the same setting in the `url`; host and port only stand in for one.
pub fn endpoint(config: Object<'_>) -> Result<Endpoint> {
    // A subclass of the original client may declare a `$url` or a `$timeout` that means something else.
    let undeclared = |name| {
        config
            .properties()
            .get(name)
            .filter(|value| !value.is_indirect())
            .map(|value| value.dereference().shallow_clone())
    };
    let setting = |name| -> Result<Option<Zval>> {
        let is_original = matches!(name, "port" | "database" | "password");
        let value = if is_original { config.get(name)? } else { undeclared(name).unwrap_or_default() };
        let is_unset = value.is_null() || value.is_false() || value.str() == Some("");
        Ok((!is_unset).then_some(value))
    };
    let mut endpoint = match setting("url")? {
        Some(url) => Endpoint::from_url(text("url", &url)?.utf8("url")?)?,
        None => {
            let host = text("host", &config.get("host")?)?;
            // phpredis wants a port of -1 beside a socket.
            let port = setting("port")?.filter(|port| port.coerce_to_long() != Some(-1));
            let port = port.map_or(Ok(0), |port| whole("port", &port))?;
            Endpoint::new(Address::from_host(host.utf8("host")?.trim(), port)?)
        }
    };
    if let Some(database @ 1..) =
        setting("database")?.map(|database| whole("database", &database)).transpose()?
    {
        endpoint.database = database;
    }
    let (mut username, mut password) = (setting("username")?, setting("password")?);
    // phpredis takes [password], [user, password], and the same keyed 'user' and 'pass'.
    if let Some(pair) = password.take_if(|password| password.is_array())
        && let Some(pair) = pair.array()
    {
        let last = pair.get("pass").or_else(|| pair.get_index(pair.len() as i64 - 1));
        let first = pair.get("user").or_else(|| pair.get_index(pair.len() as i64 - 2));
        (username, password) = (first.map(Zval::shallow_clone).or(username), last.map(Zval::shallow_clone));
    }
    for (name, value, target) in
        [("username", username, &mut endpoint.username), ("password", password, &mut endpoint.password)]
    {
        if let Some(value) = value {
            *target = Some(text(name, &value)?.bytes().to_vec()).filter(|bytes| !bytes.is_empty());
        }
    }
    for (name, target) in
        [("timeout", &mut endpoint.timeout), ("connect_timeout", &mut endpoint.connect_timeout)]
    {
        if let Some(value) = setting(name)? {
            *target = limit(name, &value)?.unwrap_or(*target);
        }
    }
    if let Some(prefix) = setting("key_prefix")? {
        text("key_prefix", &prefix)?.utf8("key_prefix")?.clone_into(&mut endpoint.key_prefix);
    }
    endpoint.busy_wait &=
        undeclared("busy_wait").is_none_or(|value| value.is_null() || value.coerce_to_bool());
    Ok(endpoint)
}
