<?php

declare(strict_types=1);

namespace Delayer\ThinkQueue;

use Delayer\Internal\Store;
use think\db\PDOConnection;

/** Runs the core's SQL on an ORM connection, and so inside whatever transaction that has open. */
final class Statements
{
    private const DRIVERS = [
        'mysql' => \think\db\connector\Mysql::class,
        'pgsql' => \think\db\connector\Pgsql::class,
        'sqlite' => \think\db\connector\Sqlite::class,
    ];

    /** @var array<int, \WeakReference<self>> */
    private static array $open = [];

    private ?\PDO $pdo = null;

    /** @var array<string, \PDOStatement> */
    private array $prepared = [];

    public function __construct(private readonly PDOConnection $db)
    {
    }

    public function __destruct()
    {
        unset(self::$open[spl_object_id($this)]);
    }

    /** The name of the connection's PDO driver, if the core speaks its SQL. */
    public static function driver(object $db): ?string
    {
        return array_key_first(array_filter(self::DRIVERS, static fn (string $class): bool => $db instanceof $class));
    }

    /**
     * @param list<int|string> $parameters
     * @return int|array<array-key, mixed> the number of rows changed, or the rows found
     */
    public static function run(int $handle, string $sql, array $parameters): int|array
    {
        $self = (self::$open[$handle] ?? null)?->get() ?? throw new \LogicException('the queue connection is gone');
        try {
            return $self->execute($sql, $parameters);
        } catch (\PDOException $error) {
            if (!$self->recover($error)) {
                throw $self->asOrmError($error, $sql);
            }
        }
        try {
            return $self->execute($sql, $parameters);
        } catch (\PDOException $error) {
            throw $self->asOrmError($error, $sql);
        }
    }

    public function open(string $table, mixed $retryAfter): Store
    {
        self::$open[spl_object_id($this)] = \WeakReference::create($this);
        $driver = (string) self::driver($this->db);
        $store = new Store();
        $store->openDatabase(spl_object_id($this), $retryAfter, $driver, $table, self::php($driver), $this->login());
        return $store;
    }

    public function lastId(): int
    {
        return (int) $this->pdo?->lastInsertId();
    }

    /**
     * @param list<int|string> $parameters
     * @return int|array<array-key, mixed>
     */
    private function execute(string $sql, array $parameters): int|array
    {
        $this->orm('initConnect', true);
        $pdo = $this->db->getPdo() ?: throw new \PDOException('the database is not connected');
        if ($pdo !== $this->pdo || count($this->prepared) > 32) {
            [$this->pdo, $this->prepared] = [$pdo, []];
        }
        $statement = $this->prepared[$sql] ??= $pdo->prepare($sql) ?: throw new \PDOException("cannot prepare {$sql}");
        foreach ($parameters as $position => $value) {
            $statement->bindValue($position + 1, $value, is_int($value) ? \PDO::PARAM_INT : \PDO::PARAM_STR);
        }
        $statement->execute();
        return str_starts_with($sql, 'SELECT') ? $statement->fetchAll(\PDO::FETCH_NUM) : $statement->rowCount();
    }

    /** Whether the statement is to be tried again, as the ORM would with break_reconnect. */
    private function recover(\PDOException $error): bool
    {
        $inTransaction = (int) (new \ReflectionProperty($this->db, 'transTimes'))->getValue($this->db) > 0;
        $isLost = preg_match('/gone away|Lost connection|closed the connection|no connection|terminat/', $error->getMessage());
        $retries = !$inTransaction && $this->orm('isBreak', $error) === true;
        [$this->pdo, $this->prepared] = [null, []];
        if ($retries || ($isLost === 1 && !$inTransaction)) {
            // The next statement connects anew, where a stock worker would fail for ever.
            $this->db->close();
        }
        return $retries;
    }

    private function asOrmError(\PDOException $error, string $sql): \Exception
    {
        return new \think\db\exception\PDOException($error, (array) $this->db->getConfig(), $sql);
    }

    /** What relay.php needs to reach the primary. */
    private function login(): string
    {
        $config = (array) $this->db->getConfig();
        foreach (empty($config['deploy']) ? [] : ['username', 'password', 'hostname', 'hostport', 'database', 'dsn'] as $key) {
            $config[$key] = is_array($config[$key]) ? reset($config[$key]) : explode(',', (string) $config[$key])[0];
        }
        $dsn = $config['dsn'] ?: $this->orm('parseDsn', $config);
        return base64_encode(serialize([$dsn, $config['username'], $config['password'], (array) $config['params']]));
    }

    private function orm(string $method, mixed $argument): mixed
    {
        /** @var array<string, \ReflectionMethod> $methods */
        static $methods = [];
        $methods["{$method} " . $this->db::class] ??= new \ReflectionMethod($this->db, $method);
        return $methods["{$method} " . $this->db::class]->invoke($this->db, $argument);
    }

    /** @return list<string> the command for a bare PHP with this PDO driver */
    private static function php(string $driver): array
    {
        $command = [PHP_SAPI === 'cli' ? PHP_BINARY : PHP_BINDIR . '/php', '-n', '-d', 'display_errors=0'];
        foreach (['pdo', 'mysqlnd', "pdo_{$driver}"] as $extension) {
            $file = (string) ini_get('extension_dir') . "/{$extension}.so";
            if (is_file($file)) {
                array_push($command, '-d', "extension={$file}");
            }
        }
        return $command;
    }
}
