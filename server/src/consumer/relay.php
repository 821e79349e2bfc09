<?php

// Delayer: counts the jobs in a think-queue table for its parent process, and ends with it.

[$dsn, $user, $password] = json_decode(fgets(STDIN));
while (($line = fgets(STDIN)) !== false) {
    [$sql, $parameters] = json_decode($line);
    try {
        $pdo ??= new PDO($dsn, $user, $password, [PDO::ATTR_ERRMODE => PDO::ERRMODE_EXCEPTION, PDO::ATTR_TIMEOUT => 5]);
        $statement = $pdo->prepare($sql);
        foreach ($parameters as $index => $parameter) {
            $statement->bindValue($index + 1, $parameter, is_int($parameter) ? PDO::PARAM_INT : PDO::PARAM_STR);
        }
        $statement->execute();
        $rows = array_map(fn ($row) => array_map('strval', $row), $statement->fetchAll(PDO::FETCH_NUM));
        echo json_encode(['changed' => 0, 'rows' => $rows]), "\n";
    } catch (PDOException $error) {
        echo json_encode($error->getMessage(), JSON_INVALID_UTF8_SUBSTITUTE), "\n";
    }
}
